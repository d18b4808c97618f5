{{- if .Values.networkPolicy.enabled }}
{{- $clients := .Values.networkPolicy.clients }}
{{- with get (dict "cluster-autoscaler" "autoscaler" "karpenter" "bridge") .Values.mode }}
{{- $labels := include "scalewright.selector" (dict "root" $ "name" .) | fromYaml }}
{{- $clients = prepend $clients (dict "podSelector" (dict "matchLabels" $labels)) }}
{{- end -}}
# For every pod of the release. A rule with an empty `from` would admit everyone.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "scalewright.metadata" (dict "root" . "name" "ingress") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "scalewright.releaseSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{ toJson $clients }}
      ports: [{port: 8086}, {port: 7000}]
    {{- with .Values.networkPolicy.scrapers }}
    - from: {{ toJson . }}
      ports: [{port: 9086}, {port: 8085}, {port: 8080}]
    {{- end }}
{{- if .Values.expander.enabled }}
{{- $part := dict "root" . "name" "expander" }}
---
# The expander is sent whole pods, with their variables, and has nobody to call.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "scalewright.selector" $part | nindent 6 }}
  policyTypes: [Egress]
{{- end }}
{{- end }}
