# For the local OpenStack: `python3 local-openstack`. For a real cloud, start from config.live.yaml.
# ANCHOR: local
cluster: demo

credentials:
  clouds.yaml: {file: ../../target/openstack/clouds.yaml}

nodeGroups:
  - id: web
    instanceType: m1.small
    zone: az-a
    maxSize: 5
    provider: {image: node-v1, networks: [nodes]}

karpenter:
  zones: [az-a, az-b]
# ANCHOR_END: local

# The local OpenStack is quick. Leave these two out for a real cloud.
listInterval: 12s
listLag: 3s
