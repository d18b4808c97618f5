# What the provider needs with Karpenter's default feature gates.
apiVersion: v1
kind: Namespace
metadata: {name: karpenter}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: karpenter, name: go-karpenter-provider}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: go-karpenter-provider}
rules:
  - {apiGroups: [go-karpenter.example.com], resources: [nodeclasses], verbs: [get, list, watch, update]}
  - {apiGroups: [go-karpenter.example.com], resources: [nodeclasses/status], verbs: [update]}
  # The rest is for Karpenter's core.
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, watch, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/status, nodepools/status], verbs: [patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims/finalizers, nodepools/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, persistentvolumes], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattachments], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: go-karpenter-provider}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: go-karpenter-provider}
subjects: [{kind: ServiceAccount, namespace: karpenter, name: go-karpenter-provider}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: karpenter, name: go-karpenter-provider}
rules:
  # Whoever writes a NodeClass can use any Secret that the provider may read, so name each one.
  - {apiGroups: [""], resources: [secrets], resourceNames: [cloud], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karpenter-leader-election], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: karpenter, name: go-karpenter-provider}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: go-karpenter-provider}
subjects: [{kind: ServiceAccount, namespace: karpenter, name: go-karpenter-provider}]
