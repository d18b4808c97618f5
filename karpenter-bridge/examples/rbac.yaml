# The RBAC permissions that the bridge needs with its default feature gates, for a service account
# named karpenter-bridge in the namespace karpenter.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karpenter-bridge
rules:
  - apiGroups: [scalewright.dev]
    resources: [nodeclasses]
    verbs: [get, list, watch, patch]
  - apiGroups: [scalewright.dev]
    resources: [nodeclasses/status]
    verbs: [patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/status, nodepools/status]
    verbs: [patch]
  # To name them as owners, where the admission plugin OwnerReferencesPermissionEnforcement is on.
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims/finalizers, nodepools/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # Pods are deleted when a claim's grace period runs out.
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
    resources: [namespaces, persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, storageclasses, volumeattachments]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: karpenter-bridge
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter-bridge}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
---
# The Lease that all bridges in the cluster compete for. RBAC cannot limit `create` to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: kube-system
  name: karpenter-bridge-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [scalewright-karpenter-bridge]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: kube-system
  name: karpenter-bridge-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: karpenter-bridge-lease}
subjects:
  - {kind: ServiceAccount, namespace: karpenter, name: karpenter-bridge}
---
# Karpenter's own Lease, in the bridge's namespace. The leader holds both.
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
    verbs: [get, update]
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
