# Install this in the workload cluster, which here manages itself.
provider:
  image: registry.example.com/cluster-api-provider:1.0.0
  bindings:
    - {clusterRole: cluster-api-provider, namespace: default}
  config:
    cluster: production
    provider:
      management: {inCluster: true}
      discover: ["clusterapi:namespace=default,clusterName=production"]

clusterAutoscaler:
  image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1

placement:
  nodeSelector: {node-role.kubernetes.io/control-plane: ""}
