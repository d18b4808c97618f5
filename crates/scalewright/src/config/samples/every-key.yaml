cluster: shop
gpuLabel: example.com/accelerator
nativeGroups: false

listInterval: 30s
listLag: 10s
maxStaleness: 1h30m
cloudTimeout: 1.5m
maxConcurrency: 4

# ANCHOR: types
instanceTypes:
  - name: gpu-large
    resources: {cpu: 8, memory: 64Gi, hugepages-2Mi: 1Gi, nvidia.com/gpu: 1}
    overhead: {cpu: 250m, memory: 1.5Gi}
    pricePerHour: 1.2
    spotPricePerHour: 0.4
    architecture: arm64
    labels: {example.com/disk: nvme}
# ANCHOR_END: types

# ANCHOR: groups
nodeGroups:
  - id: train
    instanceType: gpu-large
    zone: zone-a
    capacityType: spot
    minSize: 1
    maxSize: 4
    labels: {example.com/driver: 1.10}
    taints:
      - {key: nvidia.com/gpu, value: present, effect: NoSchedule}
# ANCHOR_END: groups
    zones: [zone-a]
    join: talos
    options:
      scaleDownUtilizationThreshold: 0.4
      scaleDownGpuUtilizationThreshold: 0.2
      scaleDownUnneededTime: 30m
      scaleDownUnreadyTime: 1h
      maxNodeProvisionTime: 20m
      zeroOrMaxNodeScaling: false
      ignoreDaemonSetsUtilization: true
    provider: {}

# ANCHOR: credentials
credentials:
  token: {file: secrets/token}
  billing: {env: BILLING_TOKEN}
# ANCHOR_END: credentials

# ANCHOR: join
join:
  method: kubeadm
# ANCHOR_END: join
  server: 10.0.0.1:6443
  tokenFile: /run/secrets/join-token
  tokenLifetime: 1h
  tokenGroup: system:bootstrappers:workers
  caCertHash: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  privateAddress: false
  templateFile: join.sh.j2

# ANCHOR: joins
joins:
  talos:
    method: custom
    templateFile: talos.yaml.j2
    tokenGroup: system:bootstrappers:nodes
# ANCHOR_END: joins

# ANCHOR: karpenter
karpenter:
  enabled: true
  maxMachines: 50
  zones: [zone-a, zone-b]
  soldOutFor: 5m
  requireSecret: true
  secretSettings: [project]
# ANCHOR_END: karpenter

provider:
  bootTime: 500ms
