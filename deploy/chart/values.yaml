# Who calls the provider:
#   cluster-autoscaler  Cluster Autoscaler, which this chart runs
#   karpenter           the Karpenter bridge, which this chart runs
#   external            a Cluster Autoscaler that you run, such as from upstream's chart
mode: cluster-autoscaler

provider:
  # Required, with a tag or a digest.
  image: ""
  # Required: the provider's configuration, as a mapping or as text. A change needs no restart.
  config: {}
  # Files to put beside it, such as a join template. NAME: TEXT
  files: {}
  # Secrets of this namespace. FOLDER: SECRET mounts each key as /var/run/secrets/FOLDER/KEY.
  secrets: {}
  # When a Job runs --validate on the new image and files, before anything else changes:
  #   upgrades  at `helm upgrade` and `helm rollback`
  #   always    also from `helm template`, for Argo CD after its first sync
  #   never     for a change that must go through while the cloud is down
  validate: upgrades
  # To change the configuration's `cluster`, give the old name here. Its machines are left running.
  abandonCluster: ""
  # Whether to delete Nodes whose machine is gone. `auto` does so where the kit can prove it, and
  # `true` is an error where it cannot.
  removeDeadNodes: auto
  # Only if the Nodes are in another cluster: the path of its kubeconfig, from `secrets`.
  kubeconfig: ""
  # False for a provider that is not built on the kit. It gets only --config, --listen and the TLS
  # flags, and its probes only connect.
  kit: true
  # More RBAC permissions in this cluster: rules for all of it, and ClusterRoles that exist
  # already, each as {clusterRole: NAME} or {clusterRole: NAME, namespace: ONLY-THERE}.
  clusterRules: []
  bindings: []
  serviceAccountAnnotations: {}
  extraArgs: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 256Mi}

clusterAutoscaler:
  # Required in its mode. Match your cluster's minor version. Keep the tag beside any digest, since
  # the chart chooses flags by it.
  image: ""
  # The image that runs `sidecar`: any provider that is built on the kit. By default, yours.
  sidecarImage: ""
  # The deadline of each call to the provider.
  timeout: 5s
  extraArgs: []
  # More RBAC permissions, for optional features such as ProvisioningRequests.
  clusterRules: []
  resources:
    requests: {cpu: 100m, memory: 600Mi}

karpenter:
  # The bridge's image. Required in its mode.
  image: ""
  # The only Secrets that a NodeClass may name. NAMESPACE: [SECRET, ...]
  secrets: {}
  extraArgs: []
  # More RBAC permissions, for Karpenter's feature gates and for DRA.
  clusterRules: []
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 1Gi}

expander:
  enabled: false
  image: ""
  config: {}
  # Chooses among what the expander leaves, and alone when it is down.
  fallback: least-waste
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    # One request may be 256 MiB.
    limits: {memory: 1Gi}

tls:
  # secrets       the Secrets of `scalewright certs`, which you apply
  # cert-manager  an authority for this release alone, renewed by cert-manager
  # none          plain text: whoever passes the NetworkPolicy can delete machines
  source: secrets

# Keeps every pod off the nodes that are scaled. Karpenter's are always avoided. For Cluster
# Autoscaler, give one of the first two.
placement:
  # Labels that only your fixed nodes have.
  nodeSelector: {}
  # Label keys that only scaled nodes have.
  avoidLabels: []
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  priorityClassName: system-cluster-critical

networkPolicy:
  enabled: true
  # Who else may call the provider and the expander, as NetworkPolicy peers.
  clients: []
  # Who may read metrics. Nobody, by default.
  scrapers: []

# Both need the Prometheus Operator.
monitoring:
  podMonitor: false
  # The text of a rule file: --set-file monitoring.rules=deploy/alerts.yaml
  rules: ""
  # The labels by which your Prometheus selects these two.
  labels: {}

# "::" in an IPv6 cluster.
bindAddress: 0.0.0.0
logFormat: json
imagePullSecrets: []
podLabels: {}
podAnnotations: {}
