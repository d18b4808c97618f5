//! What a scrape says after things have happened.

use scalewright::proto::karpenter::{HandshakeRequest, provider_client::ProviderClient};
use scalewright_e2e::{Sandbox, until};
use scalewright_sim::Setting;

#[tokio::test]
async fn calls_cloud_requests_sizes_and_failed_launches_are_counted() {
    let mut sandbox = Sandbox::for_program().await;
    sandbox.config["karpenter"] = serde_json::json!({});
    sandbox.save();
    let program = sandbox.start("--insecure").await;
    let caller = program.caller();
    caller.increase("web", 2).await.unwrap();
    caller.increase("nope", 1).await.unwrap_err();
    caller.until_running("web", 2).await;
    sandbox.set(Setting::new("sold-out"));
    caller.increase("web", 1).await.unwrap();
    let failed = r#"group_instances{group="web",state="failed"}"#;
    program.until_metric(failed, |count| count == 1.0).await;
    // Each of these shows the failure again.
    caller.refresh().await;
    caller.refresh().await;
    let mut bridge = ProviderClient::new(program.channel());
    bridge.handshake(HandshakeRequest::default()).await.unwrap();

    let increase = r#"service="CloudProvider",method="NodeGroupIncreaseSize""#;
    let expected: [(&str, u8); 13] = [
        (&format!(r#"calls_total{{{increase},code="Ok"}}"#), 2),
        (&format!(r#"calls_total{{{increase},code="NotFound"}}"#), 1),
        (&format!("call_duration_seconds_count{{{increase}}}"), 3),
        (r#"cloud_calls_total{operation="create",result="OK"}"#, 2),
        (
            r#"cloud_calls_total{operation="create",result="OUT_OF_STOCK"}"#,
            1,
        ),
        (
            r#"cloud_call_duration_seconds_count{operation="create"}"#,
            3,
        ),
        (
            r#"cloud_http_requests_total{method="POST",status="202"}"#,
            2,
        ),
        (
            r#"launch_failures_total{group="web",code="OUT_OF_STOCK"}"#,
            1,
        ),
        (
            r#"karpenter_errors_total{method="Handshake",code="INVALID"}"#,
            1,
        ),
        (r#"group_target_size{group="web"}"#, 3),
        (r#"group_min_size{group="web"}"#, 0),
        (r#"group_max_size{group="web"}"#, 30),
        (r#"group_instances{group="web",state="running"}"#, 2),
    ];
    let (_, scrape) = program.get("/metrics").await;
    for (series, value) in expected {
        let found = program.metric(series).await;
        assert_eq!(found, Some(value.into()), "{series} in\n{scrape}");
    }
}

#[tokio::test]
async fn an_outage_ages_the_snapshot_and_a_broken_file_is_flagged() {
    let sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    assert_eq!(
        program.metric("snapshot_max_age_seconds").await,
        Some(300.0)
    );
    sandbox.set(Setting::new("outage"));
    let age = "snapshot_age_seconds";
    program.until_metric(age, |seconds| seconds > 4.0).await;
    sandbox.sim.clear_all();
    program.until_metric(age, |seconds| seconds < 4.0).await;

    sandbox.write("config.json", "{");
    program.caller().refresh().await;
    assert_eq!(program.metric("config_ok").await, Some(0.0));
    sandbox.save();
    until("the repaired file", async || {
        program.caller().refresh().await;
        program.metric("config_ok").await == Some(1.0)
    })
    .await;
}
