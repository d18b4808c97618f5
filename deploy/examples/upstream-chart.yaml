# For upstream's cluster-autoscaler chart, 9.59.0, beside a release `demo` of ours in mode external.
cloudProvider: externalgrpc
# Unused, but without it the chart renders no Deployment.
autoDiscovery: {clusterName: unused}
image: {tag: v1.36.1}

extraArgs:
  # The value cloudConfigPath does nothing for this provider.
  cloud-config: /etc/scalewright/config/cloud-config.yaml
  # The chart always probes port 8085, which the sidecar takes over.
  address: 127.0.0.1:8084
  # Deletes a machine that never joins, even at minSize. Leave it out before 1.32.
  force-delete-unregistered-nodes: true
  v: 2

extraVolumes:
  - {name: config, configMap: {name: demo-cloud-config}}
  - {name: tls, secret: {secretName: demo-client-tls}}
extraVolumeMounts:
  - {name: config, mountPath: /etc/scalewright/config, readOnly: true}
  - {name: tls, mountPath: /etc/scalewright/tls, readOnly: true}

securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext: &restricted
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

initContainers:
  - name: sidecar
    restartPolicy: Always
    image: registry.example.com/digitalocean-provider:1.0.0
    args:
      - sidecar
      - --listen=0.0.0.0:8085
      - --autoscaler=127.0.0.1:8084
      - --watch=/etc/scalewright/tls/tls.crt
      - --watch=/etc/scalewright/tls/ca.crt
    startupProbe: {tcpSocket: {port: 8085}, periodSeconds: 1, failureThreshold: 60}
    securityContext: *restricted
    volumeMounts:
      - {name: tls, mountPath: /etc/scalewright/tls, readOnly: true}

affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: example.com/scaled, operator: DoesNotExist}
