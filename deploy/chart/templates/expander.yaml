{{- if .Values.expander.enabled }}
{{- $part := dict "root" . "name" "expander" }}
{{- $host := include "scalewright.bindHost" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
data:
  config.yaml: {{ include "scalewright.text" .Values.expander.config | toJson }}
---
{{ include "scalewright.service" (merge (dict "port" 7000) $part) }}
---
# An expander changes nothing, so two may overlap.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "scalewright.selector" $part | nindent 6 }}
  template:
    metadata:
      {{- include "scalewright.podMetadata" $part | nindent 6 }}
    spec:
      {{- include "scalewright.podSpec" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: expander
          image: {{ quote .Values.expander.image }}
          args:
            - --config=/etc/scalewright/config/config.yaml
            - --listen={{ $host }}:7000
            - --tls-cert=/etc/scalewright/tls/tls.crt
            - --tls-key=/etc/scalewright/tls/tls.key
            - --metrics-listen={{ $host }}:9086
            - --log-format={{ .Values.logFormat }}
          ports:
            - {name: grpc, containerPort: 7000}
            - {name: metrics, containerPort: 9086}
          {{- include "scalewright.kitProbes" . | nindent 10 }}
          resources: {{ toJson .Values.expander.resources }}
          {{- include "scalewright.containerSecurity" . | nindent 10 }}
          volumeMounts:
            {{- include "scalewright.configMount" . | nindent 12 }}
            {{- include "scalewright.tlsMount" . | nindent 12 }}
      volumes:
        - name: config
          configMap: {name: {{ include "scalewright.name" $part }}}
        {{- include "scalewright.tlsVolume" $part | nindent 8 }}
{{- end }}
