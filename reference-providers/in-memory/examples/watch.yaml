cluster: demo

instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    pricePerHour: 0.03
  - name: premium
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    pricePerHour: 0.09

nodeGroups:
  - {id: cheap, instanceType: small, zone: zone-a, maxSize: 10}
  - {id: dear, instanceType: premium, zone: zone-a, maxSize: 10}

provider:
  bootTime: 1s
  quota: {small: 2}
