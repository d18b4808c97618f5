cluster: shop
instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}}
nodeGroups:
  - {id: web, instanceType: smal, zone: zone-a, maxSize: 20}
