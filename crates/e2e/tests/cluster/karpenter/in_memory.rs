//! What Karpenter makes of a catalog with several types, zones and prices.

use scalewright_e2e::{assert_has, workspace};
use scalewright_lab::Workload;
use serde_json::{Value, json};

use super::bridge::*;
use super::objects::*;
use crate::support::{programs, timeline_text};

#[tokio::test]
async fn karp_node_1_and_2_custom_resources_and_consolidation() {
    let config = config("in-memory", "config.karpenter.yaml", None);
    let (_provider, address) = programs::provider("in-memory", config.path()).await;
    let karpenter = Karpenter::start(&address, &json!({})).await;
    tokio::join!(
        consolidation_moves_to_a_cheaper_type(&karpenter),
        a_pod_gets_the_cheapest_offering_and_a_node_with_the_pools_taints(&karpenter),
        a_custom_resource_picks_its_type(&karpenter),
        a_reboot_keeps_the_claim_and_its_machine(&karpenter),
        a_team_may_edit_its_pool_but_keeps_its_class_and_taint(&karpenter),
    );
    let (timeline, leftovers) = karpenter.finish(&[]).await;
    assert_eq!(leftovers.len(), 4, "{leftovers:?}");
    for expected in [
        "Create(plain-",
        " launched: small, spot, zone-b",
        "Delete(in-memory://",
        "Reboot(in-memory://",
    ] {
        assert_has(&timeline_text(&timeline), expected);
    }
}

async fn a_pod_gets_the_cheapest_offering_and_a_node_with_the_pools_taints(karpenter: &Karpenter) {
    let mut pool = pool("plain", "lab", &[("topology.kubernetes.io/zone", "zone-b")]);
    let lasting = json!([{"key": "example.com/team", "value": "shop", "effect": "NoSchedule"}]);
    let spec = &mut pool["spec"]["template"]["spec"];
    spec["taints"] = lasting.clone();
    spec["startupTaints"] = json!([{"key": "example.com/network", "effect": "NoSchedule"}]);
    let mut pod = deployment("plain", "plain", json!({"cpu": 1}));
    pod["spec"]["template"]["spec"]["tolerations"] = lasting.clone();
    karpenter.apply([pool, pod]).await;

    let claim = karpenter.claim_under("plain").await;
    let node = karpenter.assert_node_matches(&claim).await;
    assert_eq!(label(&node, INSTANCE_TYPE), "small");
    assert_eq!(label(&node, CAPACITY_TYPE), "spot");
    assert_eq!(node["status"]["allocatable"]["cpu"], "1900m");
    assert_eq!(node["spec"]["taints"], lasting);
}

async fn a_custom_resource_picks_its_type(karpenter: &Karpenter) {
    let pod = deployment("fpga", "fpga", json!({"example.com/fpga": 2}));
    karpenter.apply([pool("fpga", "lab", &[]), pod]).await;
    let claim = karpenter.claim_under("fpga").await;
    let node = karpenter.assert_node_matches(&claim).await;
    assert_eq!(label(&node, INSTANCE_TYPE), "gpu");
    assert_eq!(node["status"]["allocatable"]["example.com/fpga"], "2");
}

async fn a_reboot_keeps_the_claim_and_its_machine(karpenter: &Karpenter) {
    let pod = deployment("hung", "hung", json!({"cpu": 1}));
    karpenter.apply([pool("hung", "lab", &[]), pod]).await;
    let claim = karpenter.claim_under("hung").await;
    let reaches = async |reason: &str| {
        let has_it = |now: &Value| condition(now, "Rebooting")["reason"] == reason;
        let look = async || karpenter.find(CLAIMS, name(&claim)).await.filter(has_it);
        karpenter.until(reason, look).await;
    };
    karpenter.request_reboot(&claim).await;
    reaches("RebootIssued").await;
    // The lab's kubelets do not restart.
    let node = format!("{NODES}/{}/status", text(&claim["status"]["nodeName"]));
    let new_boot = json!({"status": {"nodeInfo": {"bootID": "second"}}});
    karpenter.patch(&node, new_boot).await;
    reaches("RebootSucceeded").await;
    assert_eq!(name(&karpenter.claim_under("hung").await), name(&claim));
}

async fn a_team_may_edit_its_pool_but_keeps_its_class_and_taint(karpenter: &Karpenter) {
    for file in ["self-service.yaml", "nodepool.yaml"] {
        let manifests = workspace::read(&format!("karpenter-bridge/examples/{file}"));
        let manifests = Workload::parse(&manifests).unwrap();
        manifests.apply(karpenter.lab.cluster()).await.unwrap();
    }
    let path = format!("{POOLS}/blue?dryRun=All");
    let edit = async |spec: Value| {
        let change = json!({"spec": {"template": {"spec": spec}}});
        karpenter.call("PATCH", &path, change).await
    };
    for (change, complaint) in [
        (json!({"nodeClassRef": {"name": "red"}}), "team's class"),
        (json!({"taints": null}), "team's taint"),
    ] {
        let refusal = async || edit(change.clone()).await.err();
        let refusal = karpenter.until("the policy to hold", refusal).await;
        assert_has(&refusal.to_string(), complaint);
    }
    edit(json!({"expireAfter": "Never"})).await.unwrap();
    for (pool, is_allowed) in [("blue", true), ("red", false)] {
        let what = format!("patch nodepools.karpenter.sh  {pool}");
        let answer = karpenter.allows("team-blue:deployer", &what).await;
        assert_eq!(answer, is_allowed);
    }
}

async fn consolidation_moves_to_a_cheaper_type(karpenter: &Karpenter) {
    // Karpenter replaces one spot machine with another only behind a feature gate.
    let mut pool = pool("thrift", "lab", &[(CAPACITY_TYPE, "on-demand")]);
    pool["spec"]["disruption"]["consolidateAfter"] = json!("0s");
    let heavy = deployment("heavy", "thrift", json!({"cpu": 3}));
    karpenter.apply([pool, heavy]).await;
    let expensive = karpenter.claim_under("heavy").await;
    assert_eq!(label(&expensive, INSTANCE_TYPE), "medium");
    let light = deployment("light", "thrift", json!({"cpu": "500m"}));
    karpenter.apply([light]).await;
    assert_eq!(
        name(&karpenter.claim_under("light").await),
        name(&expensive)
    );

    karpenter.delete(DEPLOYMENTS, "heavy").await;
    karpenter.until_removed(&expensive).await;
    let cheap = karpenter.claim_under("light").await;
    assert_eq!(label(&cheap, INSTANCE_TYPE), "small");
}
