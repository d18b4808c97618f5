# What Karpenter's optional features need beyond rbac.yaml. Keep the rules of those that you turn on.
# With the chart, put them in `karpenter.clusterRules`. NodeRepair and StaticCapacity need none.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-bridge-features
rules:
  # CapacityBuffer
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [get, list, watch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers/status], verbs: [patch, update]}
  - {apiGroups: [""], resources: [podtemplates], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  # NodeOverlay
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodeoverlays/status], verbs: [patch]}
  # PodDeletionCostManagement
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  # --scheduler-config
  - {apiGroups: [""], resources: [services, replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [replicasets, statefulsets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-bridge-features
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-bridge-features}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
