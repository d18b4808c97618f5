{{/* What the provider's pod shares with the pod that validates its next files. */}}

{{- define "scalewright.providerMounts" -}}
{{ include "scalewright.configMount" . }}
{{- range $folder, $_ := .Values.provider.secrets }}
- {name: secret-{{ $folder }}, mountPath: /var/run/secrets/{{ $folder }}, readOnly: true}
{{- end }}
{{- range .Values.provider.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes the part whose ConfigMap holds the files. */}}
{{- define "scalewright.providerVolumes" -}}
- name: config
  configMap: {name: {{ include "scalewright.name" . }}}
{{- range $folder, $secret := .root.Values.provider.secrets }}
- name: secret-{{ $folder }}
  secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
{{- end }}
{{- range .root.Values.provider.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* Grants the provider `rules` in the whole cluster, and the roles of provider.bindings. */}}
{{- define "scalewright.providerGrants" -}}
{{- $part := dict "root" .root "name" "provider" }}
{{- $shared := dict "part" $part "suffix" .suffix "annotations" .annotations }}
{{- with .rules }}
---
{{ include "scalewright.grant" (merge (dict "rules" .) $shared) }}
{{- end }}
{{- range .root.Values.provider.bindings }}
---
{{- $name := printf "%s%s:%s" (include "scalewright.globalName" $part) ($.suffix | default "") .clusterRole }}
{{ include "scalewright.binding" (merge (dict "namespace" .namespace "name" $name "kind" "ClusterRole" "role" .clusterRole) $shared) }}
{{- end }}
{{- end }}
