{{- /*
A renderer cannot compare `cluster` with the live one. Argo CD applies this object first, and stops
when the API server refuses to change it. With provider.abandonCluster, it is another object.
*/}}
{{- $provider := .Values.provider }}
{{- if and $provider.kit (eq (toString $provider.validate) "always") }}
{{- $name := printf "cluster-name-%s" ($provider.abandonCluster | default "" | sha256sum | trunc 6) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scalewright.metadata" (dict "root" . "name" $name) | nindent 2 }}
  annotations: {argocd.argoproj.io/sync-wave: "-1"}
immutable: true
data:
  cluster: {{ include "scalewright.cluster" . | quote }}
{{- end }}
