{{- if eq .Values.mode "karpenter" }}
{{- $part := dict "root" . "name" "bridge" }}
{{- $karpenter := .Values.karpenter }}
{{- $usesTls := ne .Values.tls.source "none" }}
{{- $rules := .Files.Get "rules/bridge.yaml" | fromYaml -}}
{{ include "scalewright.serviceAccount" $part }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" (concat $rules.cluster $karpenter.clusterRules)) }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $rules.namespace "namespace" .Release.Namespace) }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $rules.lease "namespace" "kube-system" "suffix" ":lease") }}
{{- range $namespace, $names := $karpenter.secrets }}
---
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $names "verbs" (list "get") }}
{{ include "scalewright.grant" (dict "part" $part "rules" (list $rule) "namespace" $namespace "suffix" ":secrets") }}
{{- end }}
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
      {{- include "scalewright.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "scalewright.podSpec" . | nindent 6 }}
      serviceAccountName: {{ include "scalewright.name" $part }}
      containers:
        - name: bridge
          image: {{ quote $karpenter.image }}
          args:
            - --provider-address={{ include "scalewright.host" (dict "root" . "name" "provider") }}:8086
            {{- if $usesTls }}
            - --provider-tls-cert=/etc/scalewright/tls/tls.crt
            - --provider-tls-key=/etc/scalewright/tls/tls.key
            - --provider-tls-ca=/etc/scalewright/tls/ca.crt
            {{- else }}
            - --provider-insecure
            {{- end }}
            - --secret-namespaces={{ keys $karpenter.secrets | sortAlpha | join "," }}
            - --leader-election-namespace={{ .Release.Namespace }}
            - {{ printf "--bind-address=%s" .Values.bindAddress | quote }}
            - --metrics-port=8080
            - --health-probe-port=8081
            {{- range $karpenter.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory}}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          # It answers no probe until its CRDs exist and it has reached the provider.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 30
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 30
          resources: {{ toJson $karpenter.resources }}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
      {{- if $usesTls }}
          volumeMounts:
            {{- include "scalewright.tlsMount" . | nindent 12 }}
      volumes:
        {{- if eq .Values.tls.source "secrets" }}
        # An installation may have only the client's Secret, until its next `certs --renew`. The
        # kubelet lets a later source replace the files of an earlier one.
        - name: tls
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: {name: {{ .Release.Name }}-client-tls, optional: true}
              - secret: {name: {{ include "scalewright.name" $part }}-tls, optional: true}
        {{- else }}
        {{- include "scalewright.tlsVolume" $part | nindent 8 }}
        {{- end }}
      {{- end }}
{{- end }}
