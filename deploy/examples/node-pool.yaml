apiVersion: scalewright.dev/v1
kind: NodeClass
metadata:
  name: ubuntu
spec:
  parameters: {image: 123456789} # your snapshot, with kubeadm installed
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
      # Karpenter may choose any type that these allow, so keep to what the image can boot.
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [amd64]}
  # Karpenter has no maxSize. Without these, only the cloud's quota would stop it.
  limits: {cpu: 40, memory: 160Gi}
