cluster: demo
gpuLabel: example.com/gpu-type
nodeGroups:
  - id: web
    minSize: 0
    maxSize: 20
    instanceType: small
    zone: zone-a
    capacity: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 110}
    allocatable: {cpu: 1900m, memory: 3584Mi}
  - id: train
    minSize: 0
    maxSize: 4
    instanceType: accelerated
    zone: zone-a
    capacity: {cpu: 8, memory: 64Gi, ephemeral-storage: 200Gi, pods: 110, nvidia.com/gpu: 1}
    allocatable: {cpu: 7900m, memory: 62Gi}
    labels: {example.com/gpu-type: a100}
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
