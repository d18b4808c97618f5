# For the real Compute Engine, where machines cost money. This provider has not been run against it.
cluster: shop

provider:
  project: my-project
  zones: [us-central1-a, us-central1-b]
  # Uses the VM's or the pod's own service account. For a key file instead, write `auth: key`
  # and, at the top level, `credentials: {key: {file: PATH}}`.
  auth: application-default
  # Serves the groups with this prefix, except those whose labels name another cluster.
  discover:
    - {namePrefix: shop-nodes-, minSize: 0, maxSize: 10}

# Leave this out if the templates' `kube-env` says what the kubelet reserves.
instanceTypes:
  - name: e2-standard-*
    # What the template's kubelet reserves, plus its eviction threshold.
    overhead: {cpu: 100m, memory: 1124Mi}
