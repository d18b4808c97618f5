# Run with `cargo xtask test --only alerts`, or `promtool test rules deploy/alerts.test.yaml`.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: A provider that stops answering is down, and other targets are not our business
    interval: 1m
    input_series:
      - series: 'up{job="demo"}'
        values: 1x5 0x20
      - series: 'scalewright_ready{job="demo"}'
        values: 1x5
      - series: 'up{job="shop"}'
        values: 0x25
    alert_rule_test:
      - {alertname: ScalewrightDown, eval_time: 8m, exp_alerts: []}
      - alertname: ScalewrightDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: demo, severity: critical}
            exp_annotations:
              summary: "demo cannot be scraped. Look at its pod."
      - {alertname: ScalewrightMissing, eval_time: 25m, exp_alerts: []}

  - name: A provider whose pod does not come back is missing
    interval: 1m
    input_series:
      - series: 'up{job="demo"}'
        values: 1x5 stale
      - series: 'scalewright_ready{job="demo"}'
        values: 1x5 stale
    alert_rule_test:
      - {alertname: ScalewrightMissing, eval_time: 10m, exp_alerts: []}
      - alertname: ScalewrightMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: demo, severity: critical}
            exp_annotations:
              summary: "demo has no running pod. Look at its events."

  - name: A slow start is no alert, and one that never ends is
    interval: 1m
    input_series:
      - series: 'scalewright_ready{job="demo"}'
        values: 0x15
    alert_rule_test:
      - {alertname: ScalewrightNotReady, eval_time: 5m, exp_alerts: []}
      - alertname: ScalewrightNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: demo, severity: critical}
            exp_annotations:
              summary: "demo has not listed the cloud since it started. Its log says why."

  - name: A snapshot is stale past the configured age
    interval: 1m
    input_series:
      - series: 'scalewright_snapshot_age_seconds{job="demo"}'
        values: 0+60x20
      - series: 'scalewright_snapshot_max_age_seconds{job="demo"}'
        values: 600x20
    alert_rule_test:
      - {alertname: ScalewrightSnapshotStale, eval_time: 9m, exp_alerts: []}
      - alertname: ScalewrightSnapshotStale
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: demo, severity: critical}
            exp_annotations:
              summary: "demo cannot list the cloud, so Cluster Autoscaler is paused."

  - name: Refresh calls stop
    interval: 1m
    input_series:
      - series: 'scalewright_calls_total{job="demo", service="CloudProvider", method="Refresh", code="Ok"}'
        values: 0+6x20 120x20
    alert_rule_test:
      - {alertname: ScalewrightAutoscalerSilent, eval_time: 20m, exp_alerts: []}
      - alertname: ScalewrightAutoscalerSilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: demo, severity: critical}
            exp_annotations:
              summary: "Cluster Autoscaler has stopped calling demo. Look at its log and its certificate."

  - name: Unimplemented is an answer, and Unavailable is not
    interval: 1m
    input_series:
      - series: 'scalewright_calls_total{job="demo", service="CloudProvider", method="PricingPodPrice", code="Unimplemented"}'
        values: 0+6x30
      - series: 'scalewright_calls_total{job="demo", service="CloudProvider", method="Refresh", code="Unavailable"}'
        values: 0+6x30
      - series: 'scalewright_calls_total{job="demo", service="CloudProvider", method="Refresh", code="Ok"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: ScalewrightCallsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: ScalewrightCallsFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: demo, method: Refresh, severity: warning}
            exp_annotations:
              summary: "Most Refresh calls to demo fail."

  - name: A stock-out is no fault of the cloud's API, and a refused token is
    interval: 1m
    input_series:
      - series: 'scalewright_cloud_calls_total{job="demo", operation="create", result="OUT_OF_STOCK"}'
        values: 0+1x30
      - series: 'scalewright_cloud_calls_total{job="demo", operation="delete", result="DENIED"}'
        values: 0+1x30
    alert_rule_test:
      - {alertname: ScalewrightCloudFailing, eval_time: 10m, exp_alerts: []}
      - alertname: ScalewrightCloudFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: demo, operation: delete, severity: warning}
            exp_annotations:
              summary: "The cloud fails most delete calls from demo. Check its credentials and rate limit."

  - name: The first failed launch alerts, and so does a later one
    interval: 1m
    input_series:
      - series: 'scalewright_launch_failures_total{job="demo", group="web", code="INVALID"}'
        values: _x5 3x60 4x10
    alert_rule_test:
      - alertname: ScalewrightLaunchesFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: demo, group: web, code: INVALID, severity: warning}
            exp_annotations:
              summary: "Launches in web fail with INVALID."
      - {alertname: ScalewrightLaunchesFailing, eval_time: 50m, exp_alerts: []}
      - alertname: ScalewrightLaunchesFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: demo, group: web, code: INVALID, severity: warning}
            exp_annotations:
              summary: "Launches in web fail with INVALID."

  - name: Only a stock-out that lasts alerts
    interval: 1m
    input_series:
      - series: 'scalewright_launch_failures_total{job="demo", group="gpu", code="OUT_OF_STOCK"}'
        values: 1x30 2x30 3x30 4x30 5x30 6x30
      - series: 'scalewright_launch_failures_total{job="demo", group="web", code="OUT_OF_STOCK"}'
        values: 1x30 2x150
    alert_rule_test:
      - {alertname: ScalewrightLaunchesFailing, eval_time: 40m, exp_alerts: []}
      - {alertname: ScalewrightSoldOut, eval_time: 1h, exp_alerts: []}
      - alertname: ScalewrightSoldOut
        eval_time: 170m
        exp_alerts:
          - exp_labels: {job: demo, group: gpu, code: OUT_OF_STOCK, severity: warning}
            exp_annotations:
              summary: "gpu has been sold out for hours. Offer another type or zone."

  - name: Deletes that do not end
    interval: 1m
    input_series:
      - series: 'scalewright_group_instances{job="demo", group="web", state="deleting"}'
        values: 2x70
      - series: 'scalewright_group_instances{job="demo", group="web", state="running"}'
        values: 2x70
    alert_rule_test:
      - {alertname: ScalewrightDeletesStuck, eval_time: 30m, exp_alerts: []}
      - alertname: ScalewrightDeletesStuck
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: demo, group: web, state: deleting, severity: warning}
            exp_annotations:
              summary: "web has been deleting machines for an hour. They may still be billed."

  - name: A group of fixed size is not full
    interval: 1m
    input_series:
      - series: 'scalewright_group_target_size{job="demo", group="web"}'
        values: 5x40
      - series: 'scalewright_group_min_size{job="demo", group="web"}'
        values: 0x40
      - series: 'scalewright_group_max_size{job="demo", group="web"}'
        values: 5x40
      - series: 'scalewright_group_target_size{job="demo", group="fixed"}'
        values: 3x40
      - series: 'scalewright_group_min_size{job="demo", group="fixed"}'
        values: 3x40
      - series: 'scalewright_group_max_size{job="demo", group="fixed"}'
        values: 3x40
    alert_rule_test:
      - {alertname: ScalewrightGroupFull, eval_time: 20m, exp_alerts: []}
      - alertname: ScalewrightGroupFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: demo, group: web, severity: info}
            exp_annotations:
              summary: "web is at its maxSize."

  - name: Refused files
    interval: 1m
    input_series:
      - series: 'scalewright_config_ok{job="demo"}'
        values: 1x10 0x10
      - series: 'scalewright_certificate_reload_ok{job="demo"}'
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: ScalewrightConfigurationRefused, eval_time: 10m, exp_alerts: []}
      - alertname: ScalewrightConfigurationRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: demo, severity: warning}
            exp_annotations:
              summary: "demo refuses its new configuration, and would not start with it."
      - {alertname: ScalewrightCertificatesRefused, eval_time: 10m, exp_alerts: []}
      - alertname: ScalewrightCertificatesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: demo, severity: warning}
            exp_annotations:
              summary: "demo refuses its new TLS files, and would not start with them."

  - name: One certificate has 13 days left, and the other 15
    interval: 1m
    input_series:
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="demo", certificate="client"}'
        values: 1123200x20
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="demo", certificate="server"}'
        values: 1296000x20
    alert_rule_test:
      - alertname: ScalewrightCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: demo, certificate: client, severity: warning}
            exp_annotations:
              summary: "The client certificate at demo ends within 14 days. Renew it, and see that Cluster Autoscaler restarts."

  - name: One refusal is no alert, and a stream of them is
    interval: 1m
    input_series:
      - series: 'scalewright_connections_refused_total{job="demo", reason="bad_certificate"}'
        values: 0+1x30
      - series: 'scalewright_connections_refused_total{job="demo", reason="handshake"}'
        values: 0 1x30
    alert_rule_test:
      - alertname: ScalewrightClientsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: demo, reason: bad_certificate, severity: warning}
            exp_annotations:
              summary: "demo keeps refusing connections: bad_certificate. Its log names the client."
