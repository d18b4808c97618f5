{{- $part := dict "root" . "name" "provider" }}
{{- $provider := .Values.provider -}}
{{ include "scalewright.serviceAccount" $part }}
  annotations: {{ toJson $provider.serviceAccountAnnotations }}
{{- $rules := $provider.clusterRules }}
{{- if $provider.removeDeadNodes }}
{{- $rules = concat $rules (.Files.Get "rules/dead-nodes.yaml" | fromYamlArray) }}
{{- end }}
{{- if $rules }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $rules) }}
{{- end }}
{{- range $provider.bindings }}
---
{{- $name := printf "%s:%s" (include "scalewright.globalName" $part) .clusterRole }}
{{ include "scalewright.binding" (dict "part" $part "namespace" .namespace "name" $name "kind" "ClusterRole" "role" .clusterRole) }}
{{- end }}
