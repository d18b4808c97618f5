# One claim, as Create is given it and as Karpenter stores it afterwards.
# ANCHOR: before
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: web-x7k2p
  labels:
    karpenter.sh/nodepool: web
spec:
  nodeClassRef: {group: scalewright.dev, kind: NodeClass, name: plain}
  requirements:
    - key: node.kubernetes.io/instance-type
      operator: In
      values: [small, gpu]
    - key: topology.kubernetes.io/zone
      operator: In
      values: [zone-a, zone-b]
  resources:
    requests: {cpu: 1500m, memory: 1Gi, pods: "1"}
# ANCHOR_END: before
---
# ANCHOR: after
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: web-x7k2p
  labels:
    karpenter.sh/nodepool: web
    karpenter.sh/capacity-type: on-demand
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: small
    topology.kubernetes.io/zone: zone-a
  annotations:
    scalewright.dev/account: own
    scalewright.dev/fingerprint: 9c1f04be72d35a68
# The spec is unchanged.
status:
  providerID: acme://4711
  capacity: {cpu: "2", memory: 4Gi, pods: "110"}
  allocatable: {cpu: 1900m, memory: 4Gi, pods: "110"}
# ANCHOR_END: after
