cluster: demo
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
  - name: large
    resources: {cpu: 8, memory: 32Gi, ephemeral-storage: 160Gi}
# The pods waste less of `web`, so the autoscaler tries that first.
nodeGroups:
  - {id: web, instanceType: small, zone: zone-a, minSize: 0, maxSize: 5}
  - {id: spare, instanceType: large, zone: zone-b, minSize: 0, maxSize: 5}
provider:
  bootTime: 3s
  soldOut: [zone-a]
