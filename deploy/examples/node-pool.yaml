apiVersion: scalewright.dev/v1
kind: NodeClass
metadata:
  name: ubuntu
spec:
  parameters: {image: ubuntu-24-04-x64}
  secretRef: {namespace: scalewright, name: cloud-token}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef: {group: scalewright.dev, kind: NodeClass, name: ubuntu}
      requirements: []
  # Karpenter has no maxSize. Without these, only the cloud's quota would stop it.
  limits: {cpu: 40, memory: 160Gi}
