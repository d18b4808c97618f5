# A pool with every field of the template that Karpenter hashes.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: shop
spec:
  template:
    metadata:
      labels: {example.com/team: shop}
      annotations: {example.com/owner: shop}
    spec:
      nodeClassRef: {group: scalewright.dev, kind: NodeClass, name: shop}
      requirements: []
      taints: [{key: example.com/team, value: shop, effect: NoSchedule}]
      startupTaints: [{key: example.com/network, effect: NoExecute}]
      expireAfter: 720h
      terminationGracePeriod: 1h
