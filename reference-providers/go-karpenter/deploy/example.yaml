apiVersion: v1
kind: Secret
metadata: {namespace: karpenter, name: cloud}
stringData:
  token: token-for-shop
  # Join the cluster in this script. The kubelet needs the machine's provider ID, and the flag
  # --register-with-taints=karpenter.sh/unregistered:NoExecute
  userData: "#!/bin/sh"
---
apiVersion: go-karpenter.example.com/v1
kind: NodeClass
metadata: {name: default}
spec:
  project: shop
  secretRef: {namespace: karpenter, name: cloud}
  settings: {image: linux-1}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: go-karpenter.example.com, kind: NodeClass, name: default}
      requirements: []
  limits: {cpu: 32}
  # These suit the lab. In a real cluster, wait longer and disrupt fewer nodes at once.
  disruption: {consolidateAfter: 3s, budgets: [{nodes: 100%}]}
