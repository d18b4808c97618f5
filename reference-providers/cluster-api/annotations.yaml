# A patch that puts a MachineDeployment under the autoscaler.
metadata:
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
    # What a Node has left for pods. Needed only if the infrastructure template has no `status.capacity`.
    capacity.cluster-autoscaler.kubernetes.io/cpu: "2"
    capacity.cluster-autoscaler.kubernetes.io/memory: 3650Mi
    capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk: 42Gi
    # Labels that the Nodes will have, and that pods select by.
    capacity.cluster-autoscaler.kubernetes.io/labels: topology.kubernetes.io/zone=zone-a
