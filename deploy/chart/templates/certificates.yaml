{{- if eq .Values.tls.source "cert-manager" }}
{{- $root := dict "root" . "name" "self-signed" }}
{{- $authority := dict "root" . "name" "authority" -}}
# The release has an authority of its own, since every client certificate that it signs can
# delete machines.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "scalewright.metadata" $root | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "scalewright.metadata" $authority | nindent 2 }}
spec:
  secretName: {{ include "scalewright.name" $authority }}-tls
  commonName: {{ .Release.Name }} authority
  isCA: true
  duration: 87600h
  # With the same key, certificates from before its renewal stay good.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ include "scalewright.name" $root }}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "scalewright.metadata" $authority | nindent 2 }}
spec:
  ca: {secretName: {{ include "scalewright.name" $authority }}-tls}
{{- $isKarpenter := eq .Values.mode "karpenter" }}
{{- $caller := ternary "bridge" "client" $isKarpenter }}
{{- range list "provider" $caller (ternary "expander" "" .Values.expander.enabled) | compact }}
{{- $part := dict "root" $ "name" . }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "scalewright.metadata" $part | nindent 2 }}
spec:
  secretName: {{ include "scalewright.name" $part }}-tls
  commonName: {{ $.Release.Name }} {{ . }}
  {{- if eq . $caller }}
  usages: [digital signature, client auth]
  # The provider lets it call only the service of this name.
  dnsNames: [{{ ternary "karpenter" "cluster-autoscaler" $isKarpenter }}.client.scalewright.dev]
  # Nothing can revoke it. A shorter life would leave less time to repair cert-manager.
  duration: 168h
  renewBefore: 84h
  {{- else }}
  usages: [digital signature, server auth]
  # Loopback is for `kubectl port-forward`.
  dnsNames: [{{ include "scalewright.host" $part }}, localhost]
  ipAddresses: [127.0.0.1]
  duration: 2160h
  {{- end }}
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: {{ include "scalewright.name" $authority }}}
{{- end }}
{{- end }}
