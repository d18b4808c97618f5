# The Secret holds clouds.yaml, and the cloud's private certificate authority:
#   kubectl create secret generic openstack --from-file=clouds.yaml --from-file=cacert=ca.pem
provider:
  image: registry.example.com/openstack-provider:1.0.0
  secrets:
    openstack: openstack
  config:
    cluster: production
    credentials:
      clouds.yaml: {file: /var/run/secrets/openstack/clouds.yaml}
      cacert: {file: /var/run/secrets/openstack/cacert}
    provider: {cloudControllerManager: true}
    join: {method: kubeadm}
    nodeGroups:
      - id: web
        instanceType: m1.large
        zones: [az-1, az-2]
        maxSize: 10
        labels: {example.com/scaled: "true"}
        provider: {image: node-1.34, networks: [nodes]} # your image, with kubeadm installed

clusterAutoscaler:
  image: registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1

placement:
  avoidLabels: [example.com/scaled]
