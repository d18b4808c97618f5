//! A guest's whole life under Cluster Autoscaler's calls.

use std::slice;

use scalewright_e2e::assert_has;
use scalewright_proto::externalgrpc::NodeGroupNodesRequest;
use serde_json::json;
use tokio::net::TcpListener;

use super::rig::{GROUP, PODS, REFUSAL, Rig, assert_node_equals};
use crate::support::{api::NODES, objects::name};

#[tokio::test]
#[ignore = "boots a guest: run `cargo xtask test --only guests`"]
async fn a_groups_machine_joins_as_its_template_and_leaves_once_drained() {
    let rig = Rig::start(None).await;
    let caller = rig.caller.clone().keep_refreshing();
    let template = rig.template().await;
    rig.create_pod(&template["status"]["allocatable"]).await;
    caller.increase(GROUP, 1).await.unwrap();

    let (machine, node) = rig.until_pod_runs().await;
    let id = slice::from_ref(&machine.provider_id);
    assert_node_equals(&node, &template, &machine);
    rig.assert_joined_with_a_minted_token(&machine).await;
    assert_is_cut_off(&rig, &machine.provider_id).await;

    // On a busy computer the refusal comes after the answer, and shows on the instance.
    match caller.delete(GROUP, id).await {
        Err(refusal) => assert_has(refusal.message(), REFUSAL),
        Ok(()) => {
            rig.until("the refusal", async || is_refused(&rig).await)
                .await
        }
    }
    rig.assert_spared(&machine).await;

    let taint = json!({"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"});
    let path = format!("{NODES}/{}", name(&node));
    rig.api
        .patch(&path, json!({"spec": {"taints": [taint]}}))
        .await;
    rig.api.delete(PODS, "fill").await;
    let is_drained = async || rig.api.list(PODS).await.is_empty();
    rig.until("the kubelet to stop the pod", is_drained).await;
    caller.delete(GROUP, id).await.unwrap();
    rig.until_nothing_is_left(&machine).await;
}

async fn is_refused(rig: &Rig) -> bool {
    let request = NodeGroupNodesRequest { id: GROUP.into() };
    let answer = rig.caller.grpc().node_group_nodes(request).await.unwrap();
    format!("{answer:?}").contains(REFUSAL)
}

/// Without `restrict=on`, QEMU would pass 10.0.2.2 on to this test's own port on loopback.
async fn assert_is_cut_off(rig: &Rig, provider_id: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let script = format!("curl --silent --show-error --max-time 20 http://10.0.2.2:{port}");
    tokio::select! {
        _ = listener.accept() => panic!("the guest has reached this computer"),
        outcome = rig.lab.run_in_guest(provider_id, &script) => {
            assert_has(&outcome.unwrap_err().to_string(), "Failed to connect");
        }
    }
    let routes = rig.lab.run_in_guest(provider_id, "ip route").await;
    assert_has(&routes.unwrap(), "unreachable 169.254.0.0/16");
}
