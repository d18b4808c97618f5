# Three small pods that refuse to share a machine.
apiVersion: apps/v1
kind: Deployment
metadata: {name: grow}
spec:
  replicas: 3
  selector: {matchLabels: {app: grow}}
  template:
    metadata: {labels: {app: grow}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: grow}}}
      containers:
        - {name: pause, image: never-pulled, resources: {requests: {cpu: 100m}}}
