//! Which services a configuration turns on, and what a provider needs before it serves.

use std::time::Duration;

use scalewright::proto::karpenter::{self as pb, provider_client::ProviderClient};
use scalewright_e2e::{ProviderProcess, Sandbox, until};
use serde_json::json;
use tonic::Code;

async fn answers_karpenter(program: &ProviderProcess) -> bool {
    let mut client = ProviderClient::new(program.channel());
    match client.handshake(pb::HandshakeRequest { version: 1 }).await {
        Ok(_) => true,
        Err(status) => {
            assert_eq!(status.code(), Code::Unimplemented, "{status}");
            assert!(status.message().contains("karpenter: {enabled: true}"));
            false
        }
    }
}

#[tokio::test]
async fn karpenter_s_service_is_off_beside_groups_and_follows_the_file() {
    let mut sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    assert!(!answers_karpenter(&program).await);

    // A file that loses its groups may be half written.
    sandbox.config["nodeGroups"] = json!([]);
    sandbox.save();
    program.caller().refresh().await;
    assert!(!answers_karpenter(&program).await);

    for (section, is_on) in [(json!({}), true), (json!({"enabled": false}), false)] {
        sandbox.config["karpenter"] = section;
        sandbox.save();
        until("the switch", async || {
            answers_karpenter(&program).await == is_on
        })
        .await;
    }
}

#[tokio::test]
async fn karpenter_s_service_is_on_for_a_file_with_no_groups() {
    let mut sandbox = Sandbox::for_program().await;
    sandbox.config["nodeGroups"] = json!([]);
    sandbox.save();
    assert!(answers_karpenter(&sandbox.start("--insecure").await).await);
}

#[tokio::test]
async fn a_file_that_one_side_refuses_changes_neither() {
    let mut sandbox = Sandbox::for_program().await;
    let program = sandbox.start("--insecure").await;
    sandbox.config["karpenter"] = json!({"enabled": true});
    let good = sandbox.config.clone();
    for (key, value) in [
        ("nodeGroups", json!([Sandbox::group("web", "no-such-size")])),
        ("gpuLabel", json!("example.com/gpu")),
    ] {
        sandbox.config = good.clone();
        sandbox.config[key] = value;
        sandbox.save();
        // Karpenter's calls look at the file once a second.
        tokio::time::sleep(Duration::from_millis(1100)).await;
        assert!(!answers_karpenter(&program).await);
        assert_eq!(program.metric("config_ok").await, Some(0.0));
        let complaint = program.logged("keeping the last good configuration").pop();
        assert!(complaint.unwrap().to_string().contains(key));
    }
}

#[tokio::test]
async fn a_kubeconfig_in_the_environment_is_left_alone_and_a_broken_one_is_not_quoted() {
    let sandbox = Sandbox::for_program().await;
    sandbox.write("kubeconfig", "users: [{token: hunter2-kept-secret");
    sandbox.start("--insecure").await.caller().refresh().await;
    let complaint = sandbox.run("--insecure --kubeconfig kubeconfig").await;
    assert_eq!(
        complaint.unwrap_err(),
        "error: kubeconfig: this is not a kubeconfig\n"
    );
}
