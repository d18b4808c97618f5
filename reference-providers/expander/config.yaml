# What one node costs for an hour, in any one currency. A group's own price comes first.
prices:
  groups:
    spot: 0.012
  instanceTypes:
    small: 0.04
    large: 0.14
    gpu: 0.90

rules:
  # Already paid for, so fill these first.
  - groups: ["reserved-*"]
    priority: 10
  # Never provision a GPU for pods that do not ask for one.
  - labels: {node.kubernetes.io/instance-type: gpu}
    unlessRequested: nvidia.com/gpu
    veto: true
