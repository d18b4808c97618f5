# Prometheus rules for a provider or an expander that is started with --metrics-listen.
groups:
  - name: scalewright
    rules:
      # A standby is not ready and refuses calls, as it should. Its gauges may be old, too.
      - record: instance:scalewright:standby
        expr: max by (job, instance) (scalewright_lease_held) == 0

      - alert: ScalewrightDown
        # A target that served these metrics lately, whatever its job is called.
        expr: up == 0 and on (job, instance) last_over_time(scalewright_ready[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot be scraped. Look at its pod."

      - alert: ScalewrightMissing
        # A pod that cannot be scheduled is no target, and so is never down.
        expr: count by (job) (last_over_time(scalewright_ready[1d])) unless on (job) up
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no running pod. Look at its events."

      - alert: ScalewrightNotReady
        expr: scalewright_ready == 0 unless on (job, instance) instance:scalewright:standby
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has not listed the cloud since it started. Its log says why."

      - alert: ScalewrightNoLeaseHolder
        expr: max by (job, owner) (scalewright_lease_held) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No pod of {{ $labels.job }} holds the Lease for {{ $labels.owner }}. Another provider has it, or the API server is out of reach."

      - alert: ScalewrightWritesStopped
        expr: max by (job, reason) (scalewright_writes_stopped) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has stopped creating and deleting machines: {{ $labels.reason }}. Its log says what to do."

      - alert: ScalewrightSnapshotStale
        expr: |
          scalewright_snapshot_age_seconds > scalewright_snapshot_max_age_seconds
            unless on (job, instance) instance:scalewright:standby
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot list the cloud, so Cluster Autoscaler is paused."

      - alert: ScalewrightAutoscalerSilent
        expr: |
          sum by (job, instance) (rate(scalewright_calls_total{service="CloudProvider", method="Refresh"}[5m])) == 0
            unless on (job, instance) instance:scalewright:standby
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Cluster Autoscaler has stopped calling {{ $labels.job }}. Look at its log and its certificate."

      - alert: ScalewrightCallsFailing
        expr: |
          sum by (job, instance, method) (rate(scalewright_calls_total{code!~"Ok|Unimplemented", service!~"Health|other"}[10m]))
            / sum by (job, instance, method) (rate(scalewright_calls_total[10m])) > 0.5
            unless on (job, instance) instance:scalewright:standby
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Most {{ $labels.method }} calls to {{ $labels.job }} fail."

      - alert: ScalewrightCloudFailing
        expr: |
          sum by (job, instance, operation) (rate(scalewright_cloud_calls_total{result!~"OK|NOT_FOUND|OUT_OF_STOCK|QUOTA_EXCEEDED"}[10m]))
            / sum by (job, instance, operation) (rate(scalewright_cloud_calls_total[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cloud fails most {{ $labels.operation }} calls from {{ $labels.job }}. Check its credentials and rate limit."

      - alert: ScalewrightLaunchesFailing
        # A series begins at the first failure, which increase() alone would miss.
        expr: |
          increase(scalewright_launch_failures_total{code!="OUT_OF_STOCK"}[30m]) > 0
            or (scalewright_launch_failures_total{code!="OUT_OF_STOCK"} unless scalewright_launch_failures_total offset 30m)
        labels: {severity: warning}
        annotations:
          summary: "Launches in {{ $labels.group }} fail with {{ $labels.code }}."

      - alert: ScalewrightSoldOut
        # Cluster Autoscaler leaves a failed group alone for up to 30 minutes.
        expr: increase(scalewright_launch_failures_total{code="OUT_OF_STOCK"}[45m]) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has been sold out for hours. Offer another type or zone."

      - alert: ScalewrightMachinesNotJoining
        expr: max by (job, group) (scalewright_join_backoff unless on (job, instance) instance:scalewright:standby) == 1
        labels: {severity: warning}
        annotations:
          summary: "Machines of {{ $labels.group }} never become Nodes, so it has stopped growing. Check the join token and the image."

      - alert: ScalewrightGroupFaulty
        expr: max by (job, group) (scalewright_group_faulty unless on (job, instance) instance:scalewright:standby) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} cannot grow: it cannot be listed, or the cloud no longer sells its type. The log has the cause."

      - alert: ScalewrightPartUnread
        expr: |
          sum by (job, kind, name) (increase(scalewright_unread_parts_total[10m]) unless on (job, instance) instance:scalewright:standby) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot read the {{ $labels.kind }} {{ $labels.name }}, and scales nothing there."

      - alert: ScalewrightStrayMachines
        expr: |
          max by (job, group, reason) (scalewright_stray_machines unless on (job, instance) instance:scalewright:standby) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} sees {{ $value }} machines that it will never delete: {{ $labels.reason }}. The provider's `machines` command lists them."

      - alert: ScalewrightDeletesRefused
        expr: |
          increase(scalewright_deletes_refused_total[30m]) > 0
            or (scalewright_deletes_refused_total unless scalewright_deletes_refused_total offset 30m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refused to delete a machine: {{ $labels.reason }}. Its log names the machine."

      - alert: ScalewrightDeletesStuck
        expr: scalewright_group_instances{state="deleting"} > 0 unless on (job, instance) instance:scalewright:standby
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has been deleting machines for an hour. They may still be billed."

      - alert: ScalewrightGroupFull
        expr: |
          scalewright_group_target_size >= (scalewright_group_max_size > scalewright_group_min_size)
            unless on (job, instance) instance:scalewright:standby
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.group }} is at its maxSize."

      - alert: ScalewrightConfigurationRefused
        expr: scalewright_config_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses its new configuration, and would not start with it."

      - alert: ScalewrightCertificatesRefused
        expr: scalewright_certificate_reload_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses its new TLS files, and would not start with them."

      - alert: ScalewrightCertificateExpiring
        # The chart's client certificates last a week, and are healthy if replaced within four days.
        expr: |
          scalewright_certificate_expiry_timestamp_seconds - time() < 14 * 86400
            and on (job, certificate) (
              min by (job, certificate) (scalewright_certificate_expiry_timestamp_seconds)
                <= min by (job, certificate) (scalewright_certificate_expiry_timestamp_seconds offset 4d)
            )
            or scalewright_certificate_expiry_timestamp_seconds - time() < 2 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.certificate }} certificate at {{ $labels.job }} ends soon. Renew it, and see that Cluster Autoscaler restarts."

      - alert: ScalewrightClientsRefused
        expr: rate(scalewright_connections_refused_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps refusing connections: {{ $labels.reason }}. Its log names the client."
