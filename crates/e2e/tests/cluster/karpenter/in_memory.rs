//! What Karpenter makes of a catalogue with several types, zones and prices.

use scalewright_e2e::assert_has;
use serde_json::json;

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
    );
    let (timeline, leftovers) = karpenter.finish(&[]).await;
    assert_eq!(leftovers.len(), 3, "{leftovers:?}");
    for expected in [
        "Create(plain-",
        " launched: small, spot, zone-b",
        "Delete(in-memory://",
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
