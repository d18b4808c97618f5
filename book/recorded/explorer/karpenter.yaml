cluster: demo
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    pricePerHour: 0.04
  - name: medium
    resources: {cpu: 4, memory: 8Gi, ephemeral-storage: 80Gi}
    pricePerHour: 0.06
karpenter:
  zones: [zone-a]
provider:
  bootTime: 6s
