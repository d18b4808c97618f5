# Single instances, in the simulator that `scalewright sim gce` starts.
cluster: demo
nativeGroups: false

credentials:
  token: {file: sim-token.txt}

provider:
  apiUrl: http://127.0.0.1:8092/compute/v1/
  project: demo
  zones: [us-central1-a]

# The catalog has neither prices nor a template's disk.
instanceTypes:
  - name: e2-standard-2
    resources: {ephemeral-storage: 94Gi}
    overhead: {ephemeral-storage: 10Gi}
    pricePerHour: 0.067
  - name: t2a-standard-4
    resources: {ephemeral-storage: 94Gi}
    overhead: {ephemeral-storage: 10Gi}
    spotPricePerHour: 0.046
  - name: g2-standard-4
    resources: {ephemeral-storage: 94Gi}
    overhead: {ephemeral-storage: 10Gi}
    pricePerHour: 0.707

nodeGroups:
  - id: web
    instanceType: e2-standard-2
    zone: us-central1-a
    maxSize: 30
    provider: &node
      template: global/instanceTemplates/demo-node
  - id: spot
    instanceType: t2a-standard-4
    zone: us-central1-a
    capacityType: spot
    maxSize: 30
    provider:
      template: global/instanceTemplates/demo-arm
  - id: gpu
    instanceType: g2-standard-4
    zone: us-central1-a
    maxSize: 4
    taints:
      - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
    provider: *node

# The simulator is quick. Leave these out for a real cloud.
listInterval: 5s
listLag: 3s
