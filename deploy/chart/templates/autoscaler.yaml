{{- if eq .Values.mode "cluster-autoscaler" }}
{{- $part := dict "root" . "name" "autoscaler" }}
{{- $autoscaler := .Values.clusterAutoscaler }}
{{- $usesTls := ne .Values.tls.source "none" }}
{{- $host := include "scalewright.bindHost" . }}
{{- $rules := .Files.Get "rules/autoscaler.yaml" | fromYaml }}
{{- $inNamespace := $rules.namespace }}
{{- $expanders := append $autoscaler.extraArgs (ternary .Values.expander.fallback "" .Values.expander.enabled) }}
{{- if regexMatch "(^|[ =,])priority($|[ ,])" (join " " $expanders) }}
{{- $inNamespace = concat $inNamespace $rules.priorityExpander }}
{{- end -}}
{{ include "scalewright.serviceAccount" $part }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" (concat $rules.cluster $autoscaler.clusterRules)) }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $inNamespace "namespace" .Release.Namespace) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
spec:
  # Its lease keeps a second one idle.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "scalewright.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- $annotations := dict "scalewright.dev/config" (include "scalewright.cloudConfig" . | sha256sum) }}
      {{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "cluster-autoscaler" }}
      {{- include "scalewright.podMetadata" (merge (dict "annotations" $annotations) $part) | nindent 6 }}
    spec:
      {{- include "scalewright.podSpec" . | nindent 6 }}
      serviceAccountName: {{ include "scalewright.name" $part }}
      {{- if $usesTls }}
      initContainers:
        # Serves port 8085 for the autoscaler, and fails its liveness probe after a renewal.
        - name: sidecar
          restartPolicy: Always
          image: {{ $autoscaler.sidecarImage | default .Values.provider.image | quote }}
          args:
            - sidecar
            - --listen={{ $host }}:8085
            - --autoscaler=127.0.0.1:8084
            - --watch=/etc/scalewright/tls/tls.crt
            - --watch=/etc/scalewright/tls/ca.crt
            - --log-format={{ .Values.logFormat }}
          startupProbe: {tcpSocket: {port: 8085}, periodSeconds: 1, failureThreshold: 60}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 64Mi}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- include "scalewright.tlsMount" . | nindent 12 }}
      {{- end }}
      containers:
        - name: cluster-autoscaler
          image: {{ quote $autoscaler.image }}
          command: [/cluster-autoscaler]
          args:
            - --cloud-provider=externalgrpc
            - --cloud-config=/etc/scalewright/config/cloud-config.yaml
            - --namespace={{ .Release.Namespace }}
            {{- /* Below this level, a provider's failed calls are not logged. */}}
            - --v=1
            - --address={{ ternary "127.0.0.1:8084" (printf "%s:8085" $host) $usesTls }}
            {{- /* Or a machine that never joins a group at its minSize is billed for ever. Before 1.32, this flag stops the program. */}}
            {{- $minor := regexFind ":v?1\\.[0-9]+[^/]*$" $autoscaler.image | regexFind "\\.[0-9]+" | trimPrefix "." | atoi }}
            {{- if ge $minor 32 }}
            - --force-delete-unregistered-nodes=true
            {{- end }}
            {{- if .Values.expander.enabled }}
            - --expander=grpc,{{ .Values.expander.fallback }}
            - --grpc-expander-url={{ include "scalewright.host" (dict "root" . "name" "expander") }}:7000
            - --grpc-expander-cert=/etc/scalewright/tls/ca.crt
            {{- end }}
            {{- range $autoscaler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8085}
          # On a busy node, it may take longer to listen than the liveness probe allows.
          startupProbe:
            httpGet: {path: /health-check, port: 8085}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health-check, port: 8085}
            timeoutSeconds: 5
          resources: {{ toJson $autoscaler.resources }}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- include "scalewright.configMount" . | nindent 12 }}
            {{- if $usesTls }}
            {{- include "scalewright.tlsMount" . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name }}-cloud-config}
        {{- if $usesTls }}
        {{- include "scalewright.tlsVolume" (dict "root" . "name" "client") | nindent 8 }}
        {{- end }}
{{- end }}
