{{/* What the chart reads from the provider's configuration, and the one key that it may add. */}}

{{/* Takes a mapping or its text, and gives the text. */}}
{{- define "scalewright.text" -}}
{{ ternary . (printf "%s\n" (toYaml .)) (kindIs "string" .) }}
{{- end }}

{{- define "scalewright.cluster" -}}
{{ (include "scalewright.text" .Values.provider.config | fromYaml).cluster }}
{{- end }}

{{/* Every `join` block, as a list in JSON. */}}
{{- define "scalewright.joinBlocks" -}}
{{- $config := include "scalewright.text" .Values.provider.config | fromYaml }}
{{- $all := append (values ($config.joins | default dict)) $config.join }}
{{- range $config.nodeGroups }}
  {{- $all = append $all .join }}
{{- end }}
{{- $blocks := list }}
{{- range $all }}
  {{- if kindIs "map" . }}
    {{- $blocks = append $blocks . }}
  {{- end }}
{{- end }}
{{- toJson $blocks }}
{{- end }}

{{/* Empty for no. Karpenter removes its own Nodes, and a cloud's own group gives no proof of death. */}}
{{- define "scalewright.removesDeadNodes" -}}
{{- $provider := .Values.provider }}
{{- $config := include "scalewright.text" $provider.config | fromYaml }}
{{- if kindIs "bool" $provider.removeDeadNodes }}
  {{- ternary "yes" "" $provider.removeDeadNodes }}
{{- else if and (ne .Values.mode "karpenter") $config.nodeGroups (not $config.nativeGroups) }}
  {{- "yes" }}
{{- end }}
{{- end }}

{{/*
Without a `karpenter` section, the kit serves Karpenter only if the file has no node groups.
The mode says what is meant, so the chart writes the section where that rule could disagree.
*/}}
{{- define "scalewright.providerConfig" -}}
{{- $text := include "scalewright.text" .Values.provider.config }}
{{- $config := fromYaml $text }}
{{- $isKarpenter := eq .Values.mode "karpenter" }}
{{- if and .Values.provider.kit (not (hasKey $config "karpenter")) (or $isKarpenter (not $config.nodeGroups)) }}
  {{- include "scalewright.withKarpenter" (dict "text" $text "enabled" $isKarpenter) }}
{{- else }}
  {{- $text }}
{{- end }}
{{- end }}

{{/*
Edits the text, since parsing and printing it would turn 1.10 into 1.1 and move the lines that
errors name. One edit suits block YAML, the other JSON, and a parse shows which one worked.
*/}}
{{- define "scalewright.withKarpenter" -}}
{{- $section := dict "enabled" .enabled }}
{{- $wanted := set (fromYaml .text) "karpenter" $section }}
{{- $entry := printf "\"karpenter\": %s" (toJson $section) }}
{{- $appended := printf "%s\n%s\n" (trimSuffix "\n" .text) $entry }}
{{- $inserted := regexReplaceAll "^(\\s*\\{)" .text (printf "${1}%s, " $entry) }}
{{- if deepEqual (fromYaml $appended) $wanted }}
  {{- $appended }}
{{- else if deepEqual (fromYaml $inserted) $wanted }}
  {{- $inserted }}
{{- else }}
  {{- fail (printf "add `karpenter: {enabled: %t}` to provider.config: the chart cannot add it to text of this shape" .enabled) }}
{{- end }}
{{- end }}

{{/* A ConfigMap's `data`. */}}
{{- define "scalewright.providerFiles" -}}
config.yaml: {{ include "scalewright.providerConfig" . | toJson }}
{{- range $file, $text := .Values.provider.files }}
{{ quote $file }}: {{ toJson $text }}
{{- end }}
{{- end }}
