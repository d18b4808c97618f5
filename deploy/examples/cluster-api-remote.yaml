# On top of cluster-api.yaml, for a workload cluster that another cluster manages.
provider:
  bindings: []
  secrets:
    management: management-kubeconfig
  config:
    provider:
      management: {inCluster: false, kubeconfig: /var/run/secrets/management/kubeconfig}
