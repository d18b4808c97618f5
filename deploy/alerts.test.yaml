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

  - name: On the fifth day, one long-lived certificate has 13 days left, and the other 15
    interval: 5m
    input_series:
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="demo", certificate="client"}'
        values: 1555200x1440
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="demo", certificate="server"}'
        values: 1728000x1440
    alert_rule_test:
      - alertname: ScalewrightCertificateExpiring
        eval_time: 5d
        exp_alerts:
          - exp_labels: {job: demo, certificate: client, severity: warning}
            exp_annotations:
              summary: "The client certificate at demo ends soon. Renew it, and see that Cluster Autoscaler restarts."

  - name: A certificate of seven days alerts only when its renewal is half a day late
    interval: 5m
    input_series:
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="renewed", certificate="client"}'
        values: 604800x1008 907200x432
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="late", certificate="client"}'
        values: 604800x1440
    alert_rule_test:
      - {alertname: ScalewrightCertificateExpiring, eval_time: 95h, exp_alerts: []}
      - alertname: ScalewrightCertificateExpiring
        eval_time: 97h
        exp_alerts:
          - exp_labels: {job: late, certificate: client, severity: warning}
            exp_annotations:
              summary: "The client certificate at late ends soon. Renew it, and see that Cluster Autoscaler restarts."

  - name: A certificate with one day left needs no history
    interval: 1m
    input_series:
      - series: 'scalewright_certificate_expiry_timestamp_seconds{job="demo", certificate="server"}'
        values: 86400x20
    alert_rule_test:
      - alertname: ScalewrightCertificateExpiring
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: demo, certificate: server, severity: warning}
            exp_annotations:
              summary: "The server certificate at demo ends soon. Renew it, and see that Cluster Autoscaler restarts."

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

  - name: A standby beside a holder is no alert, whatever it last saw
    interval: 1m
    input_series:
      - series: 'scalewright_lease_held{job="demo", instance="a", owner="cluster-autoscaler"}'
        values: 1x70
      - series: 'scalewright_lease_held{job="demo", instance="b", owner="cluster-autoscaler"}'
        values: 0x70
      - series: 'scalewright_ready{job="demo", instance="b"}'
        values: 0x70
      - series: 'scalewright_snapshot_age_seconds{job="demo", instance="b"}'
        values: 0+60x70
      - series: 'scalewright_snapshot_max_age_seconds{job="demo", instance="b"}'
        values: 600x70
      - series: 'scalewright_calls_total{job="demo", instance="b", service="CloudProvider", method="Refresh", code="Unavailable"}'
        values: 0+6x30 180x40
      - series: 'scalewright_group_instances{job="demo", instance="b", group="web", state="deleting"}'
        values: 1x70
      - series: 'scalewright_group_target_size{job="demo", instance="b", group="web"}'
        values: 5x70
      - series: 'scalewright_group_min_size{job="demo", instance="b", group="web"}'
        values: 0x70
      - series: 'scalewright_group_max_size{job="demo", instance="b", group="web"}'
        values: 5x70
      - series: 'scalewright_join_backoff{job="demo", instance="b", group="web"}'
        values: 1x70
      - series: 'scalewright_stray_machines{job="demo", instance="b", group="web", reason="group_removed"}'
        values: 1x70
    alert_rule_test:
      - {alertname: ScalewrightCallsFailing, eval_time: 25m, exp_alerts: []}
      - {alertname: ScalewrightNoLeaseHolder, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightNotReady, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightSnapshotStale, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightAutoscalerSilent, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightDeletesStuck, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightGroupFull, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightMachinesNotJoining, eval_time: 65m, exp_alerts: []}
      - {alertname: ScalewrightStrayMachines, eval_time: 65m, exp_alerts: []}

  - name: A process that holds one of two Leases is no standby
    interval: 1m
    input_series:
      - series: 'scalewright_lease_held{job="demo", instance="a", owner="cluster-autoscaler"}'
        values: 1x15
      - series: 'scalewright_lease_held{job="demo", instance="a", owner="karpenter"}'
        values: 0x15
      - series: 'scalewright_ready{job="demo", instance="a"}'
        values: 0x15
    alert_rule_test:
      - alertname: ScalewrightNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {job: demo, instance: a, severity: critical}
            exp_annotations:
              summary: "demo has not listed the cloud since it started. Its log says why."

  - name: A takeover is no alert, and a Lease that nobody takes is
    interval: 1m
    input_series:
      - series: 'scalewright_lease_held{job="demo", instance="a", owner="cluster-autoscaler"}'
        values: 1x5 0x25
      - series: 'scalewright_lease_held{job="demo", instance="b", owner="cluster-autoscaler"}'
        values: 0x7 1x7 0x15
    alert_rule_test:
      - {alertname: ScalewrightNoLeaseHolder, eval_time: 7m, exp_alerts: []}
      - {alertname: ScalewrightNoLeaseHolder, eval_time: 14m, exp_alerts: []}
      - alertname: ScalewrightNoLeaseHolder
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: demo, owner: cluster-autoscaler, severity: critical}
            exp_annotations:
              summary: "No pod of demo holds the Lease for cluster-autoscaler. Another provider has it, or the API server is out of reach."

  - name: Writes stop, and go on again
    interval: 1m
    input_series:
      - series: 'scalewright_writes_stopped{job="demo", reason="account"}'
        values: _x5 1x10 stale
    alert_rule_test:
      - alertname: ScalewrightWritesStopped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: demo, reason: account, severity: critical}
            exp_annotations:
              summary: "demo has stopped creating and deleting machines: account. Its log says what to do."
      - {alertname: ScalewrightWritesStopped, eval_time: 18m, exp_alerts: []}

  - name: A group is backed off for a while
    interval: 1m
    input_series:
      - series: 'scalewright_join_backoff{job="demo", group="web"}'
        values: 0x5 1x30 0x10
    alert_rule_test:
      - {alertname: ScalewrightMachinesNotJoining, eval_time: 4m, exp_alerts: []}
      - alertname: ScalewrightMachinesNotJoining
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: demo, group: web, severity: warning}
            exp_annotations:
              summary: "Machines of web never become Nodes, so it has stopped growing. Check the join token and the image."
      - {alertname: ScalewrightMachinesNotJoining, eval_time: 40m, exp_alerts: []}

  - name: Only a fault that lasts alerts
    interval: 1m
    input_series:
      - series: 'scalewright_group_faulty{job="demo", group="west"}'
        values: 1x40
      - series: 'scalewright_group_faulty{job="demo", group="east"}'
        values: 1x5 0x35
      - series: 'scalewright_unread_parts_total{job="demo", kind="zone", name="a"}'
        values: 1+1x40
      - series: 'scalewright_unread_parts_total{job="demo", kind="zone", name="b"}'
        values: 1+1x5 6x35
    alert_rule_test:
      - alertname: ScalewrightGroupFaulty
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: demo, group: west, severity: warning}
            exp_annotations:
              summary: "west cannot grow: it cannot be listed, or the cloud no longer sells its type. The log has the cause."
      - alertname: ScalewrightPartUnread
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: demo, kind: zone, name: a, severity: warning}
            exp_annotations:
              summary: "demo cannot read the zone a, and scales nothing there."

  - name: Only strays that stay alert
    interval: 1m
    input_series:
      - series: 'scalewright_stray_machines{job="demo", group="old", reason="group_removed"}'
        values: 3x40
      - series: 'scalewright_stray_machines{job="demo", group="web", reason="group_removed"}'
        values: 1x10 0x30
    alert_rule_test:
      - {alertname: ScalewrightStrayMachines, eval_time: 9m, exp_alerts: []}
      - alertname: ScalewrightStrayMachines
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: demo, group: old, reason: group_removed, severity: warning}
            exp_annotations:
              summary: "demo sees 3 machines that it will never delete: group_removed. The provider's `machines` command lists them."

  - name: The first refused delete alerts, and so does a later one
    interval: 1m
    input_series:
      - series: 'scalewright_deletes_refused_total{job="demo", reason="pods"}'
        values: _x5 1x60 2x10
    alert_rule_test:
      - alertname: ScalewrightDeletesRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: demo, reason: pods, severity: warning}
            exp_annotations:
              summary: "demo refused to delete a machine: pods. Its log names the machine."
      - {alertname: ScalewrightDeletesRefused, eval_time: 50m, exp_alerts: []}
      - alertname: ScalewrightDeletesRefused
        eval_time: 70m
        exp_alerts:
          - exp_labels: {job: demo, reason: pods, severity: warning}
            exp_annotations:
              summary: "demo refused to delete a machine: pods. Its log names the machine."
