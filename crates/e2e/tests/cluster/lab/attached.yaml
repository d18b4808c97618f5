cluster: demo
karpenter: {enabled: true, zones: [zone-a]}
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 110}
    pricePerHour: 0.03
provider:
  bootTime: 1s
