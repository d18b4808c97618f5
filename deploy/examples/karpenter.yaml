mode: karpenter

provider:
  image: registry.example.com/digitalocean-provider:1.0.0
  config:
    cluster: production
    join: {method: kubeadm}
    karpenter: {zones: [nyc3], requireSecret: true}

karpenter:
  image: registry.example.com/karpenter-bridge:0.1.0
  secrets:
    scalewright: [cloud-token]

tls:
  source: cert-manager
