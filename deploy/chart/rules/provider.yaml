# What a provider on the kit does with the API server. It checks each of these when it starts.
cluster:
  # This namespace's UID tells one cluster from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  # It deletes no machine whose Node still runs pods.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}

# In kube-system. CLUSTER is the configuration's `cluster`. RBAC cannot limit `create` to a name.
leases:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [scalewright-CLUSTER-cluster-autoscaler, scalewright-CLUSTER-karpenter]
    verbs: [get, update]

# Only where it removes dead Nodes.
deadNodes:
  - {apiGroups: [""], resources: [nodes], verbs: [patch, delete]}

# ANCHOR: join
# In kube-system, where a `join` block has no `tokenFile`.
joinTokens:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
# In kube-public, where there is a `join` block.
clusterInfo:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info, kube-root-ca.crt], verbs: [get]}
# ANCHOR_END: join
