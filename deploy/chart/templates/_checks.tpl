{{/* The mistakes that values.schema.json cannot see, or could not explain. */}}

{{- define "scalewright.checkImage" -}}
{{- if not (regexMatch "^\\S+:\\w[\\w.-]*$" .image) }}
  {{- fail (printf "%s must name an image with a tag or a digest, such as %s, and is %q" .key .example .image) }}
{{- end }}
{{- end }}

{{- define "scalewright.checkConfig" -}}
{{- if not .config }}
  {{- fail (printf "%s is empty: write the configuration under it, or pass --set-file %s=FILE" .key .key) }}
{{- end }}
{{- if and (kindIs "string" .config) (hasKey (fromYaml .config) "Error") }}
  {{- fail (printf "%s is not a YAML mapping: to pass a file, use --set-file and not --set" .key) }}
{{- end }}
{{- end }}

{{/* Go takes one dash for two, and Kubernetes programs read `_` as `-`. */}}
{{- define "scalewright.checkArgs" -}}
{{- range .args }}
  {{- $name := regexFind "^-+[^=]+" . | replace "_" "-" | trimAll "-" }}
  {{- if has $name (splitList " " $.wiring) }}
    {{- fail (printf "%s has --%s, which the chart sets itself: see values.yaml for the value that controls it" $.key $name) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Machines carry the name in their tags, so a new one disowns them all. */}}
{{- define "scalewright.checkCluster" -}}
{{- $name := (include "scalewright.text" .Values.provider.config | fromYaml).cluster }}
{{- if not (and (kindIs "string" $name) (regexMatch "^[a-z0-9][a-z0-9-]{0,62}$" (toString $name))) }}
  {{- fail "provider.config needs `cluster`: up to 63 lowercase letters, digits and dashes, in quotes if YAML could read them as a number or a boolean" }}
{{- end }}
{{- $live := lookup "v1" "ConfigMap" .Release.Namespace (include "scalewright.name" (dict "root" . "name" "provider")) }}
{{- $old := (dig "data" "config.yaml" "" $live | fromYaml).cluster | default $name | toString }}
{{- if not (has $old (list $name .Values.provider.abandonCluster)) }}
  {{- fail (printf "provider.config changes `cluster` from %s to %s, which leaves every machine of %s running with nothing to delete it. Put the name back, or remove those machines and set provider.abandonCluster=%s" $old $name $old $old) }}
{{- end }}
{{- end }}

{{- define "scalewright.checks" -}}
{{- $provider := .Values.provider }}
{{- $autoscaler := .Values.clusterAutoscaler }}
{{- $isPlain := eq .Values.tls.source "none" }}

{{/* A pod's revision label is RELEASE-provider-HASH, and may have 63 characters. */}}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,42}$" .Release.Name) }}
  {{- fail "the release's name must start with a letter, and have at most 43 letters, digits and dashes" }}
{{- end }}

{{- include "scalewright.checkImage" (dict "key" "provider.image" "image" $provider.image "example" "registry.example.com/acme-provider:1.0.0") }}
{{- include "scalewright.checkConfig" (dict "key" "provider.config" "config" $provider.config) }}
{{- include "scalewright.checkArgs" (dict "key" "provider.extraArgs" "args" $provider.extraArgs "wiring" "config listen metrics-listen log-format insecure tls-cert tls-key tls-client-ca remove-dead-nodes") }}
{{- if hasKey $provider.files "config.yaml" }}
  {{- fail "provider.files has config.yaml, which is made from provider.config" }}
{{- end }}
{{- $insistsOnRemoval := eq (toString $provider.removeDeadNodes) "true" }}
{{- if $provider.kit }}
  {{- include "scalewright.checkCluster" . }}
  {{- include "scalewright.checkArgs" (dict "key" "provider.extraArgs" "args" $provider.extraArgs "wiring" "kubeconfig no-cluster keep-dead-nodes validate") }}
{{- else if or $insistsOnRemoval $provider.kubeconfig }}
  {{- fail "provider.removeDeadNodes and provider.kubeconfig need a provider that is built on the kit" }}
{{- end }}
{{- if and $isPlain (not .Values.networkPolicy.enabled) }}
  {{- fail "with tls.source=none and networkPolicy.enabled=false, any pod could delete machines: turn one of them on" }}
{{- end }}

{{- if eq .Values.mode "karpenter" }}
  {{- include "scalewright.checkImage" (dict "key" "karpenter.image" "image" .Values.karpenter.image "example" "registry.example.com/karpenter-bridge:0.1.0") }}
  {{- include "scalewright.checkArgs" (dict "key" "karpenter.extraArgs" "args" .Values.karpenter.extraArgs "wiring" "provider-address provider-insecure provider-tls-cert provider-tls-key provider-tls-ca secret-namespaces bind-address metrics-port health-probe-port leader-election-name leader-election-namespace disable-leader-election") }}
  {{- if .Values.expander.enabled }}
    {{- fail "expander.enabled is for Cluster Autoscaler: Karpenter has no expanders" }}
  {{- end }}
  {{- $config := include "scalewright.text" $provider.config | fromYaml }}
  {{- if and $provider.kit (kindIs "map" $config.karpenter) (eq (toString $config.karpenter.enabled) "false") }}
    {{- fail "provider.config has karpenter.enabled=false, so the provider would refuse the bridge: remove that key" }}
  {{- end }}
  {{- if $insistsOnRemoval }}
    {{- fail "provider.removeDeadNodes is for Cluster Autoscaler: Karpenter removes its own Nodes" }}
  {{- end }}
  {{- if and $isPlain .Values.karpenter.secrets }}
    {{- fail "karpenter.secrets needs TLS: with tls.source=none the bridge sends no Secret to another pod" }}
  {{- end }}
{{- else }}
  {{- if .Values.karpenter.image }}
    {{- fail (printf "karpenter.image is set, but mode is %s: set mode=karpenter" .Values.mode) }}
  {{- end }}
  {{- if not (or .Values.placement.nodeSelector .Values.placement.avoidLabels) }}
    {{- fail "set placement.nodeSelector to labels of your fixed nodes, or placement.avoidLabels to a label key of the scaled ones: a provider that loses its node cannot create another" }}
  {{- end }}
{{- end }}

{{- if eq .Values.mode "cluster-autoscaler" }}
  {{- include "scalewright.checkImage" (dict "key" "clusterAutoscaler.image" "image" $autoscaler.image "example" "registry.k8s.io/autoscaling/cluster-autoscaler:v1.36.1") }}
  {{- include "scalewright.checkArgs" (dict "key" "clusterAutoscaler.extraArgs" "args" $autoscaler.extraArgs "wiring" "cloud-provider cloud-config address namespace status-config-map-name leader-elect leader-elect-resource-name") }}
  {{- if .Values.expander.enabled }}
    {{- include "scalewright.checkArgs" (dict "key" "clusterAutoscaler.extraArgs" "args" $autoscaler.extraArgs "wiring" "expander grpc-expander-url grpc-expander-cert") }}
  {{- end }}
  {{- if or $autoscaler.sidecarImage (not (or $provider.kit $isPlain)) }}
    {{- include "scalewright.checkImage" (dict "key" "clusterAutoscaler.sidecarImage" "image" $autoscaler.sidecarImage "example" "that of any provider built on the kit") }}
  {{- end }}
{{- else if $autoscaler.image }}
  {{- fail (printf "clusterAutoscaler.image is set, but in mode %s the chart runs no Cluster Autoscaler" .Values.mode) }}
{{- end }}

{{- if and (eq .Values.mode "external") .Values.networkPolicy.enabled (not .Values.networkPolicy.clients) }}
  {{- fail "in mode external, networkPolicy.clients must select your autoscaler's pods, or nothing can reach the provider" }}
{{- end }}

{{- if .Values.expander.enabled }}
  {{- include "scalewright.checkImage" (dict "key" "expander.image" "image" .Values.expander.image "example" "registry.example.com/expander-provider:1.0.0") }}
  {{- include "scalewright.checkConfig" (dict "key" "expander.config" "config" .Values.expander.config) }}
  {{- if $isPlain }}
    {{- fail "expander.enabled needs TLS: Cluster Autoscaler calls an expander in no other way" }}
  {{- end }}
{{- end }}

{{- if and .Values.monitoring.rules (not (fromYaml .Values.monitoring.rules).groups) }}
  {{- fail "monitoring.rules has no `groups`: pass --set-file monitoring.rules=deploy/alerts.yaml" }}
{{- end }}
{{- if and .Values.monitoring.podMonitor .Values.networkPolicy.enabled (not .Values.networkPolicy.scrapers) }}
  {{- fail "monitoring.podMonitor needs networkPolicy.scrapers to select your Prometheus, or every scrape is dropped" }}
{{- end }}
{{- end }}
