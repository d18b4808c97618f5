# The specs ask for both architectures, spot, several zones, and room for 16Gi of requests.
cluster: regression

instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    overhead: {cpu: 100m, memory: 512Mi}
    pricePerHour: 0.03
    spotPricePerHour: 0.01
  - name: small-arm
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    overhead: {cpu: 100m, memory: 512Mi}
    architecture: arm64
    pricePerHour: 0.04
  - name: medium
    resources: {cpu: 8, memory: 32Gi, ephemeral-storage: 160Gi}
    overhead: {cpu: 100m, memory: 1Gi}
    pricePerHour: 0.2
  - name: large
    resources: {cpu: 32, memory: 128Gi, ephemeral-storage: 640Gi}
    overhead: {cpu: 100m, memory: 1Gi}
    pricePerHour: 0.8

karpenter:
  zones: [zone-a, zone-b, zone-c]
