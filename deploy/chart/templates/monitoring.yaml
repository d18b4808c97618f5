{{- $monitoring := .Values.monitoring }}
{{- $metadata := include "scalewright.metadata" (dict "root" . "name" "monitoring") | fromYaml }}
{{- $_ := mergeOverwrite $metadata.labels $monitoring.labels }}
{{- if $monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ toJson $metadata }}
spec:
  selector:
    matchLabels:
      {{- include "scalewright.releaseSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      # A job for each part, so that the alerts notice when one has no pod.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: {{ .Release.Namespace }}/{{ .Release.Name }}-$1
{{- end }}
{{- with $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  {{- fromYaml . | toYaml | nindent 2 }}
{{- end }}
