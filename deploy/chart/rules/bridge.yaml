# What Karpenter's core and the bridge do with the API server, with their default feature gates.
cluster:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, persistentvolumes, persistentvolumeclaims]
    verbs: [get, list, watch]
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattachments], verbs: [list, watch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, list, watch, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [karpenter.sh], resources: [nodepools/status, nodeclaims/status], verbs: [patch]}
  # To name them as owners, where the admission plugin OwnerReferencesPermissionEnforcement is on.
  - {apiGroups: [karpenter.sh], resources: [nodepools/finalizers, nodeclaims/finalizers], verbs: [update]}
  - {apiGroups: [scalewright.dev], resources: [nodeclasses], verbs: [get, list, watch, patch]}
  - {apiGroups: [scalewright.dev], resources: [nodeclasses/status], verbs: [patch]}
  # It labels, drains and removes Nodes. Pods are deleted when a claim's grace period runs out.
  - {apiGroups: [""], resources: [nodes], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}

# The bridge's own Lease, in kube-system. RBAC cannot limit `create` to a name.
lease:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [scalewright-karpenter-bridge], verbs: [get, update]}

# Karpenter's usual Lease, which the leader holds as well.
namespace:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [karpenter-leader-election], verbs: [get, update]}
