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
{{- $joins := include "scalewright.joinBlocks" . | fromJsonArray }}
{{- $system := $kit.leases }}
{{- range $joins }}
{{- /* A template that is mounted from elsewhere cannot be seen, and may use a token. */}}
{{- $template := get ($provider.files | default dict) (.templateFile | default "") | default "token" }}
{{- if and (not .tokenFile) (contains "token" $template) }}
{{- $system = concat $kit.leases $kit.joinTokens }}
{{- end }}
{{- end }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $system "namespace" "kube-system") }}
{{- if $joins }}
---
{{ include "scalewright.grant" (dict "part" $part "rules" $kit.clusterInfo "namespace" "kube-public") }}
{{- end }}
{{- end }}
{{- include "scalewright.providerGrants" (dict "root" . "rules" $rules) }}
