{{/*
Most of these take a part: (dict "root" $ "name" "provider"). Its objects are named RELEASE-NAME,
which is what `scalewright certs` expects.
*/}}

{{- define "scalewright.name" -}}
{{ .root.Release.Name }}-{{ .name }}
{{- end }}

{{/* For objects outside the release's namespace, where another release may have the same name. */}}
{{- define "scalewright.globalName" -}}
{{ .root.Release.Namespace }}:{{ include "scalewright.name" . }}
{{- end }}

{{- define "scalewright.host" -}}
{{ include "scalewright.name" . }}.{{ .root.Release.Namespace }}.svc
{{- end }}

{{- define "scalewright.releaseSelector" -}}
app.kubernetes.io/name: scalewright
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "scalewright.selector" -}}
{{ include "scalewright.releaseSelector" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{- define "scalewright.metadata" -}}
name: {{ include "scalewright.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "scalewright.selector" . | nindent 2 }}
{{- end }}

{{- define "scalewright.bindHost" -}}
{{ ternary "[::]" .Values.bindAddress (eq .Values.bindAddress "::") }}
{{- end }}

{{/* The chart's own labels win, since selectors rely on them. */}}
{{- define "scalewright.podMetadata" -}}
{{- $labels := include "scalewright.selector" . | fromYaml -}}
{{- $annotations := dict "cluster-autoscaler.kubernetes.io/safe-to-evict" "false" -}}
labels:
  {{- merge $labels .root.Values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- merge $annotations (.annotations | default dict) .root.Values.podAnnotations | toYaml | nindent 2 }}
{{- end }}

{{- define "scalewright.podSpec" -}}
{{- $placement := .Values.placement -}}
priorityClassName: {{ $placement.priorityClassName | quote }}
nodeSelector: {{ toJson $placement.nodeSelector }}
tolerations: {{ toJson $placement.tolerations }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            {{- range prepend $placement.avoidLabels "karpenter.sh/nodepool" | uniq }}
            - {key: {{ quote . }}, operator: DoesNotExist}
            {{- end }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "scalewright.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "scalewright.kitProbes" -}}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 10
{{- end }}

{{/* Folders, never subPath: the kubelet updates only those. */}}
{{- define "scalewright.configMount" -}}
- {name: config, mountPath: /etc/scalewright/config, readOnly: true}
{{- end }}

{{- define "scalewright.tlsMount" -}}
- {name: tls, mountPath: /etc/scalewright/tls, readOnly: true}
{{- end }}

{{- define "scalewright.tlsVolume" -}}
- name: tls
  secret: {secretName: {{ include "scalewright.name" . }}-tls, defaultMode: 288} # 0440
{{- end }}

{{- define "scalewright.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "scalewright.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "scalewright.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ .port }}, targetPort: grpc}
{{- end }}

{{- define "scalewright.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "scalewright.metadata" . | nindent 2 }}
{{- end }}

{{/* Grants a part `rules` in `namespace`, or without one in the whole cluster. */}}
{{- define "scalewright.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s%s" (include "scalewright.globalName" .part) (.suffix | default "") -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ quote $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
{{ include "scalewright.binding" (dict "part" .part "namespace" .namespace "name" $name "kind" $kind "role" $name "annotations" .annotations) }}
{{- end }}

{{- define "scalewright.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRoleBinding" "RoleBinding" (empty .namespace) }}
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ quote .role }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "scalewright.name" .part }}
    namespace: {{ .part.root.Release.Namespace | quote }}
{{- end }}
