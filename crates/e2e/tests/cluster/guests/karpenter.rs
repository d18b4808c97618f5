//! A guest's whole life under real Karpenter.

use scalewright_e2e::{assert_has, workspace};
use scalewright_lab::NodeClass;
use scalewright_proto::karpenter::{Class, DeleteRequest, provider_client::ProviderClient};
use serde_json::{Value, json};

use super::rig::{PARAMETERS, REFUSAL, Rig, assert_node_equals};
use crate::support::api::{CLAIMS, POOLS};
use crate::support::objects::{holds, name, text};

#[tokio::test]
#[ignore = "boots a guest: run `cargo xtask test --only guests`"]
async fn a_claims_machine_joins_as_promised_and_leaves_once_drained() {
    let rig = Rig::start(Some(NodeClass::parse(PARAMETERS).unwrap())).await;
    let bridge = workspace::bridge();
    rig.lab.start_karpenter(&bridge, &[]).await.unwrap();
    // The pool then makes the same Nodes as the sample's group.
    let template = rig.template().await;
    let pool = json!({"spec": {"template": {
        "metadata": {"labels": {"example.com/tier": "web", "example.com/release": "1.10"}},
        "spec": {"taints": template["spec"]["taints"]},
    }}});
    rig.api.patch(&format!("{POOLS}/lab"), pool).await;
    let allocatable = &template["status"]["allocatable"];
    rig.create_pod(allocatable).await;

    let (machine, node) = rig.until_pod_runs().await;
    let is_initialized = async || holds(&rig.api.list(CLAIMS).await[0], "Initialized");
    rig.until("the claim to be initialized", is_initialized)
        .await;
    let [claim] = rig.api.list(CLAIMS).await.try_into().unwrap();
    assert_eq!(claim["status"]["providerID"], machine.provider_id);
    assert_node_equals(&node, &claim, &machine);
    assert_node_equals(&node, &template, &machine);
    rig.assert_joined_with_a_minted_token(&machine).await;
    // Karpenter says this of a Node that registered without its taint.
    let events = rig.api.list("/api/v1/events").await;
    assert!(
        events
            .iter()
            .all(|it| it["reason"] != "UnregisteredTaintMissing")
    );

    assert_has(&delete_undrained(&rig, &claim).await, REFUSAL);
    rig.assert_spared(&machine).await;

    rig.api.delete(CLAIMS, name(&claim)).await;
    let is_gone = async || rig.api.list(CLAIMS).await.is_empty();
    rig.until("Karpenter to drain the Node and drop the claim", is_gone)
        .await;
    rig.until_nothing_is_left(&machine).await;
}

/// Makes the bridge's call behind Karpenter's back, and gives the provider's refusal.
async fn delete_undrained(rig: &Rig, claim: &Value) -> String {
    let system = rig.api.get("/api/v1/namespaces/kube-system").await;
    let class = Class {
        cluster_uid: text(&system["metadata"]["uid"]).to_owned(),
        name: "lab".to_owned(),
        parameters: serde_saphyr::from_str::<Value>(PARAMETERS)
            .unwrap()
            .to_string(),
        credentials: None,
    };
    let request = DeleteRequest {
        class: Some(class),
        provider_id: text(&claim["status"]["providerID"]).to_owned(),
        claim_uid: text(&claim["metadata"]["uid"]).to_owned(),
    };
    let answer = ProviderClient::new(rig.caller.0.clone())
        .delete(request)
        .await;
    format!("{answer:?}")
}
