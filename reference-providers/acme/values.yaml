provider:
  image: registry.example.com/acme-provider:0.1.0
  secrets:
    acme: cloud-token
  config:
    cluster: production
    credentials:
      token: {file: /var/run/secrets/acme/token}
    provider:
      apiUrl: https://api.acme.example
    join: {method: kubeadm}
    nodeGroups:
      - id: web
        instanceType: s-1vcpu-2gb
        zone: nyc3
        maxSize: 1
        labels: {example.com/scaled: "true"}
        provider: {image: debian-13-x64} # Use your own, with kubeadm installed.

clusterAutoscaler:
  image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1

placement:
  avoidLabels: [example.com/scaled]
