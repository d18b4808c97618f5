# Machines that really boot and join, under `scalewright lab --guests`.
cluster: demo
nativeGroups: false

credentials:
  token: {file: sim-token.txt}

provider:
  apiUrl: http://127.0.0.1:8092/compute/v1/
  project: demo
  zones: [us-central1-a]
  customTypes: [n1-custom-1-2048]

# ANCHOR: machines
join:
  method: kubeadm

# One CPU and 2 GiB. No other type has a price, so Karpenter launches no other.
instanceTypes:
  - name: n1-custom-1-2048
    resources: {ephemeral-storage: 20Gi}
    pricePerHour: 0.03

nodeGroups:
  - id: web
    instanceType: n1-custom-1-2048
    zone: us-central1-a
    maxSize: 2
    labels: {example.com/tier: web, example.com/release: "1.10"}
    taints:
      - {key: example.com/dedicated, value: web, effect: NoSchedule}
    provider:
      template: global/instanceTemplates/demo-node
# ANCHOR_END: machines

karpenter:
  enabled: true

# The simulator is quick. Leave these out for a real cloud.
listInterval: 5s
listLag: 3s
