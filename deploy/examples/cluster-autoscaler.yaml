provider:
  image: registry.example.com/digitalocean-provider:1.0.0
  secrets:
    digitalocean: cloud-token
  config:
    cluster: production
    credentials:
      token: {file: /var/run/secrets/digitalocean/token}
    join: {method: kubeadm}
    nodeGroups:
      - id: web
        instanceType: s-2vcpu-4gb
        zone: nyc3
        maxSize: 10
        labels: {example.com/scaled: "true"}
        provider: {image: 123456789} # your snapshot, with kubeadm installed
      - id: batch
        instanceType: s-4vcpu-8gb
        zone: nyc3
        maxSize: 10
        labels: {example.com/scaled: "true"}
        provider: {image: 123456789}

clusterAutoscaler:
  image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1

placement:
  avoidLabels: [example.com/scaled]
