{{- $part := dict "root" . "name" "provider" }}
{{- $provider := .Values.provider -}}
{{ include "scalewright.serviceAccount" $part }}
  annotations: {{ toJson $provider.serviceAccountAnnotations }}
{{- $rules := $provider.clusterRules }}
{{- if and $provider.kit (not $provider.kubeconfig) }}
{{- $kit := .Files.Get "rules/provider.yaml" | replace "CLUSTER" (include "scalewright.cluster" .) | fromYaml }}
{{- $rules = concat $kit.cluster $rules }}
{{- if include "scalewright.removesDeadNodes" . }}
{{- $rules = concat $rules $kit.deadNodes }}
{{- end }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $kit.leases "namespace" "kube-system") }}
{{- end }}
{{- include "scalewright.providerGrants" (dict "root" . "rules" $rules) }}
