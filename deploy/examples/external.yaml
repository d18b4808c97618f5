mode: external

clusterAutoscaler:
  image: ""

networkPolicy:
  clients:
    - podSelector:
        matchLabels: {app.kubernetes.io/name: externalgrpc-cluster-autoscaler}
