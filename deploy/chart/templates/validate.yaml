{{- /*
Runs the next image on the next files, before Helm changes anything. By default it is rendered only
for a real upgrade: other tools would run it at the first install too, before its ServiceAccount
exists. It also guards a rollback, whose target may be a revision that it refused.
*/}}
{{- $provider := .Values.provider }}
{{- $when := $provider.validate | default "upgrades" }}
{{- if and $provider.kit (or (eq $when "always") (and (eq $when "upgrades") .Release.IsUpgrade)) }}
{{- $part := dict "root" . "name" "validate" }}
{{- $hook := dict "helm.sh/hook" "pre-upgrade,pre-rollback" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
  annotations: {{ toJson $hook }}
data:
  {{- include "scalewright.providerFiles" . | nindent 2 }}
{{- /* The next files may need permissions that arrive with them, such as in a new namespace. */}}
{{- include "scalewright.providerGrants" (dict "root" . "rules" $provider.clusterRules "suffix" ":validate" "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # Less than the five minutes that Helm waits.
  activeDeadlineSeconds: 240
  # A failed one stays this long, for its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- include "scalewright.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "scalewright.podSpec" . | nindent 6 }}
      restartPolicy: Never
      # The cloud may know the provider by its ServiceAccount.
      serviceAccountName: {{ include "scalewright.name" (dict "root" . "name" "provider") }}
      automountServiceAccountToken: {{ or $provider.clusterRules $provider.bindings | empty | not }}
      containers:
        - name: validate
          image: {{ quote $provider.image }}
          args:
            - --config=/etc/scalewright/config/config.yaml
            - --validate
            - --no-cluster
            {{- range $provider.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson $provider.env }}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{ toJson $provider.resources }}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- include "scalewright.providerMounts" . | nindent 12 }}
      volumes:
        {{- include "scalewright.providerVolumes" $part | nindent 8 }}
{{- end }}
