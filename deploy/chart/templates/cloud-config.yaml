{{- define "scalewright.cloudConfig" -}}
address: {{ include "scalewright.host" (dict "root" . "name" "provider") }}:8086
grpc_timeout: {{ .Values.clusterAutoscaler.timeout }}
{{- if ne .Values.tls.source "none" }}
cert: /etc/scalewright/tls/tls.crt
key: /etc/scalewright/tls/tls.key
cacert: /etc/scalewright/tls/ca.crt
{{- end }}
{{- end }}

{{- if ne .Values.mode "karpenter" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scalewright.metadata" (dict "root" . "name" "cloud-config") | nindent 2 }}
data:
  cloud-config.yaml: |
    {{- include "scalewright.cloudConfig" . | nindent 4 }}
{{- end }}
