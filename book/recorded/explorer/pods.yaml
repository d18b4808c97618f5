# Two pods, each of which fills most of a `small` machine.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: registry.k8s.io/pause:3.10
          resources:
            requests: {cpu: 1500m, memory: 1Gi}
