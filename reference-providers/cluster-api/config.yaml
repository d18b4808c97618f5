cluster: demo
# The label by which the in-tree provider knows a GPU node.
gpuLabel: cluster-api/accelerator

provider:
  # The cluster that holds the MachineDeployments. In one of its pods, write `inCluster: true`.
  management: {kubeconfig: management.kubeconfig}
  # The values of the in-tree provider's --node-group-auto-discovery flag.
  discover:
    - clusterapi:namespace=default,clusterName=demo
