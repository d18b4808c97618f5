cluster: demo
instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
nodeGroups:
  - {id: web, instanceType: small, zone: zone-a, minSize: 0, maxSize: 5}
provider:
  bootTime: 6s
