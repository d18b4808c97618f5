# For Karpenter, which needs no node groups: it chooses among all types, zones and prices.
cluster: demo

instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    overhead: {cpu: 100m, memory: 512Mi}
    pricePerHour: 0.03
    spotPricePerHour: 0.01
  - name: medium
    resources: {cpu: 4, memory: 8Gi, ephemeral-storage: 80Gi}
    overhead: {cpu: 100m, memory: 512Mi}
    pricePerHour: 0.06
    spotPricePerHour: 0.02
  - name: large
    resources: {cpu: 8, memory: 32Gi, ephemeral-storage: 160Gi}
    overhead: {cpu: 100m, memory: 1Gi}
    pricePerHour: 0.2
    spotPricePerHour: 0.07
  - name: gpu
    resources: {cpu: 8, memory: 64Gi, ephemeral-storage: 200Gi, nvidia.com/gpu: 1, example.com/fpga: 2}
    overhead: {cpu: 100m, memory: 1Gi}
    pricePerHour: 1.2

karpenter:
  zones: [zone-a, zone-b]

provider:
  bootTime: 1s
