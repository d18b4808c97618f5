# For a real cloud. Replace each value marked "yours".
cluster: production # yours; it goes in the metadata of every server

credentials:
  clouds.yaml: {file: /var/run/secrets/openstack/clouds.yaml}
  # Only if the cloud has a private certificate authority.
  cacert: {file: /var/run/secrets/openstack/cacert}

provider:
  # Whether the cluster runs OpenStack's cloud controller manager. Its provider IDs must have the
  # scheme that SCHEME has in src/machines.rs.
  cloudControllerManager: true

# The provider asks its cluster for the address, and makes a token for each server.
join: {method: kubeadm}

nodeGroups:
  - id: web
    instanceType: m1.large # yours: a flavor
    zones: [az-1, az-2] # yours: this makes the groups web-az-1 and web-az-2
    maxSize: 10
    provider:
      image: node-1.34 # yours: it needs cloud-init, kubeadm, a kubelet and a container runtime
      networks: [nodes] # yours
      securityGroups: [workers] # yours
      bootVolume: {gibibytes: 50}
