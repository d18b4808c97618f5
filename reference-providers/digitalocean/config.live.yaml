# For the real cloud, where every droplet costs money. Replace each value marked "yours".
cluster: production # yours; it goes in the tags of every droplet

# ANCHOR: credentials
credentials:
  token: {file: /var/run/secrets/digitalocean/token}
# ANCHOR_END: credentials

# The provider asks its cluster for the address, and makes a token for each droplet.
join: {method: kubeadm}

nodeGroups:
  # ANCHOR: group
  - id: web
    instanceType: s-4vcpu-8gb
    zone: nyc3
    maxSize: 10
    labels: {example.com/tier: web}
    provider:
      image: 123456789 # yours: a snapshot with kubeadm, a kubelet and a container runtime
      vpcUuid: 00000000-0000-0000-0000-000000000000 # yours
      sshKeys: [12345678] # yours
      tags: [kubernetes-worker]
  # ANCHOR_END: group
