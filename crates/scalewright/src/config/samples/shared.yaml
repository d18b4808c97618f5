cluster: shop

instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}}

x-web: &web
  instanceType: small
  maxSize: 20

nodeGroups:
  - {<<: *web, id: web-a, zone: zone-a}
  - {<<: *web, id: web-b, zone: zone-b, maxSize: 5}
