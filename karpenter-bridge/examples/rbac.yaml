# The rights that the bridge needs with its default settings, for a service account named
# karpenter-bridge in the namespace karpenter.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-bridge
rules:
  # What the bridge adds to Karpenter. It also gets the namespace kube-system, and patches and
  # deletes NodeClaims, which the core's rules allow already.
  - apiGroups: [scalewright.dev]
    resources: [nodeclasses]
    verbs: [get, list, watch, patch]
  - apiGroups: [scalewright.dev]
    resources: [nodeclasses/status]
    verbs: [patch]
  # Karpenter's core.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeoverlays]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodeclaims/finalizers, nodepools/status, nodepools/finalizers, nodeoverlays/status]
    verbs: [update, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-bridge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-bridge}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
---
# Leader election, in the bridge's own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: karpenter
  name: karpenter-bridge
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [karpenter-leader-election]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: karpenter
  name: karpenter-bridge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-bridge}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
---
# ANCHOR: secrets
# One pair for each of --secret-namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: team-blue
  name: karpenter-bridge-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [cloud]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: team-blue
  name: karpenter-bridge-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-bridge-secrets}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
# ANCHOR_END: secrets
