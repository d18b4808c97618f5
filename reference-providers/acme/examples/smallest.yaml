cluster: demo

instanceTypes:
  - name: small
    resources: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi}
    overhead: {cpu: 100m, memory: 512Mi}

nodeGroups:
  - id: web
    instanceType: small
    zone: zone-a
    minSize: 0
    maxSize: 3

# A list in memory is free to read, and is never out of date.
listInterval: 1s
listLag: 0s
