cluster: demo
instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}}
nodeGroups:
  - {id: web, instanceType: small, zone: zone-a, maxSize: 9, labels: {node-role.kubernetes.io/web: ""}}
join: {method: k3s, server: "10.0.0.1:6443", tokenFile: /run/secrets/join-token}
