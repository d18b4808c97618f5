{{- $_ := include "scalewright.checks" . }}
{{- $part := dict "root" . "name" "provider" }}
{{- $name := include "scalewright.name" $part }}
{{- $provider := .Values.provider }}
{{- $usesTls := ne .Values.tls.source "none" }}
{{- $host := include "scalewright.bindHost" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
data:
  {{- include "scalewright.providerFiles" . | nindent 2 }}
---
{{ include "scalewright.service" (merge (dict "port" 8086) $part) }}
---
# A Deployment starts a replacement while the old pod is still stopping, after an eviction even
# with `Recreate`. A StatefulSet waits, which a provider without the kit's Lease depends on.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # With the default, a pod that never gets ready would block the rollback that repairs it.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "scalewright.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- $annotations := dict }}
      {{- if $provider.kit }}
      {{- /* The kit takes a new name only at a restart. */}}
      {{- $_ := set $annotations "scalewright.dev/cluster" (include "scalewright.cluster" .) }}
      {{- else }}
      {{- $_ := set $annotations "scalewright.dev/config" (list $provider.config $provider.files | toJson | sha256sum) }}
      {{- end }}
      {{- include "scalewright.podMetadata" (merge (dict "annotations" $annotations) $part) | nindent 6 }}
    spec:
      {{- include "scalewright.podSpec" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ or (and $provider.kit (not $provider.kubeconfig)) $provider.clusterRules $provider.bindings | empty | not }}
      # A provider takes up to 25 s to finish the writes that it has accepted.
      terminationGracePeriodSeconds: 45
      containers:
        - name: provider
          image: {{ quote $provider.image }}
          args:
            - --config=/etc/scalewright/config/config.yaml
            - --listen={{ $host }}:8086
            {{- if $usesTls }}
            - --tls-cert=/etc/scalewright/tls/tls.crt
            - --tls-key=/etc/scalewright/tls/tls.key
            - --tls-client-ca=/etc/scalewright/tls/ca.crt
            {{- else }}
            - --insecure
            {{- end }}
            {{- if $provider.kit }}
            - --metrics-listen={{ $host }}:9086
            - --log-format={{ .Values.logFormat }}
            {{- with $provider.kubeconfig }}
            - {{ printf "--kubeconfig=%s" . | quote }}
            {{- end }}
            {{- if not (include "scalewright.removesDeadNodes" .) }}
            - --keep-dead-nodes
            {{- else if kindIs "bool" $provider.removeDeadNodes }}
            - --remove-dead-nodes
            {{- end }}
            {{- end }}
            {{- range $provider.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson $provider.env }}
          ports:
            - {name: grpc, containerPort: 8086}
          {{- if $provider.kit }}
            - {name: metrics, containerPort: 9086}
          {{- include "scalewright.kitProbes" . | nindent 10 }}
          {{- else }}
          livenessProbe: {tcpSocket: {port: grpc}, failureThreshold: 6}
          readinessProbe: {tcpSocket: {port: grpc}}
          {{- end }}
          resources: {{ toJson $provider.resources }}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- include "scalewright.providerMounts" . | nindent 12 }}
            {{- if $usesTls }}
            {{- include "scalewright.tlsMount" . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "scalewright.providerVolumes" $part | nindent 8 }}
        {{- if $usesTls }}
        {{- include "scalewright.tlsVolume" $part | nindent 8 }}
        {{- end }}
