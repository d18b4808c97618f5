//! `scalewright doctor` on a real control plane. Run these with
//! `cargo xtask test --only cluster-tests`.

mod support;

use std::time::{Duration, SystemTime};

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use scalewright_lab::{Lab, Provider};
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_proto::externalgrpc::{NodeGroupIncreaseSizeRequest, RefreshRequest};
use serde_json::json;
use support::*;

#[tokio::test]
async fn a_healthy_cluster_passes_and_is_only_read() {
    let bare = Bare::start(None).await;
    let lab = Lab::start(
        cluster().await,
        Provider::new(&bare.address, None).unwrap(),
        |_| {},
    )
    .await
    .unwrap();
    let url = format!("http://{}", lab.provider_address());
    let mut caller = CloudProviderClient::connect(url).await.unwrap();
    let increase = NodeGroupIncreaseSizeRequest {
        id: "web".into(),
        delta: 3,
    };
    caller.node_group_increase_size(increase).await.unwrap();
    caller.refresh(RefreshRequest {}).await.unwrap();
    let nodes = Api::<Node>::all(lab.cluster().client());
    let all_joined = || async { nodes.list(&Default::default()).await.unwrap().items.len() == 3 };
    lab.wait_until("the Nodes", Duration::from_secs(120), all_joined)
        .await
        .unwrap();

    // The lab makes calls of its own, so the doctor gets a port to itself.
    let (address, provider_calls) = bare.recorded_port(None).await;
    let api = RecordedApi::start(lab.cluster()).await;
    let (code, report) = doctor(&api, &["--address", &address, "--strict"]).await;
    assert_eq!(code, 0, "{report:#}");
    for rule in ["NODES-1", "TEMPLATE-4", "CLUSTER-1", "CLUSTER-2"] {
        assert_eq!(outcome(&report, rule)["status"], "passed", "{report:#}");
    }
    assert_eq!(api.calls.distinct(), ["GET /api/v1/nodes"]);
    assert_eq!(
        provider_calls.distinct(),
        [
            "NodeGroupNodes",
            "NodeGroupTargetSize",
            "NodeGroupTemplateNodeInfo",
            "NodeGroups"
        ]
    );
}

#[tokio::test]
async fn each_disagreement_is_reported() {
    let folder = tempfile::tempdir().unwrap();
    let (tls, flags) = certificates(
        folder.path(),
        SystemTime::now() + Duration::from_secs(3 * 24 * 3600),
    );
    let bare = Bare::start(Some(tls)).await;
    let [joined, misspelt, absent] = &bare.add(3).await[..] else {
        panic!("three machines were asked for")
    };
    let cluster = cluster().await;
    let nodes = Api::<Node>::all(cluster.client());
    for (name, provider_id, ready) in [
        ("joined", joined.as_str(), "True"),
        ("misspelt", &misspelt.replace("://", ":///"), "True"),
        ("ghost", "bare://machine/gone", "False"),
        ("control-plane", "", "True"),
        ("foreign", "other://1", "False"),
    ] {
        let node = json!({
            "metadata": {"name": name, "labels": {"example.com/tier": "batch"}},
            "spec": {"providerID": provider_id, "taints": [{"key": "dedicated", "effect": "NoSchedule"}]},
            "status": {
                "allocatable": {"cpu": "1", "memory": "3584Mi", "ephemeral-storage": "40Gi", "pods": "110"},
                "conditions": [{"type": "Ready", "status": ready}],
            },
        });
        nodes
            .create(&Default::default(), &serde_json::from_value(node).unwrap())
            .await
            .unwrap();
    }

    let api = RecordedApi::start(&cluster).await;
    let mut args = vec!["--address", &bare.address];
    args.extend(flags.iter().map(String::as_str));
    let (code, report) = doctor(&api, &args).await;
    assert_eq!(code, 1, "{report:#}");
    for (rule, expected) in [
        ("NODES-1", "Node misspelt"),
        ("CLUSTER-1", absent),
        ("CLUSTER-2", "ghost"),
        ("CLUSTER-3", "the server's chain"),
    ] {
        let evidence = outcome(&report, rule)["evidence"].as_array().unwrap();
        assert!(
            evidence.len() == 1 && evidence[0].to_string().contains(expected),
            "{rule}: {evidence:#?}"
        );
    }
    let template = outcome(&report, "TEMPLATE-4")["evidence"].to_string();
    for expected in [
        "example.com/tier=web",
        "no taint dedicated",
        "allocatable cpu",
    ] {
        assert!(template.contains(expected), "{template}");
    }
    assert!(!template.contains("allocatable memory"), "{template}");
    assert_eq!(api.calls.distinct(), ["GET /api/v1/nodes"]);
    let reads = [
        "NodeGroupForNode",
        "NodeGroupNodes",
        "NodeGroupTargetSize",
        "NodeGroupTemplateNodeInfo",
        "NodeGroups",
    ];
    assert_eq!(bare.calls.distinct(), reads);
}
