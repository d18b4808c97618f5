apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: blue
spec:
  template:
    spec:
      nodeClassRef:
        group: scalewright.dev
        kind: NodeClass
        name: blue
      requirements:
        - key: kubernetes.io/arch
          operator: In
          values: [amd64]
      taints:
        - key: example.com/team
          value: blue
          effect: NoSchedule
  limits:
    cpu: "64"
