//! A workload that needs one machine, and then none. The simulator's inventory is the judge.

use std::collections::BTreeSet;

use scalewright_sim::Machine;
use serde_json::Value;

use crate::site::Site;

pub async fn open(site: &Site) {
    site.apply(include_str!("workload.yaml")).await;
    let both_run = async || {
        let running = "/api/v1/namespaces/default/pods?fieldSelector=status.phase=Running";
        site.list(running).await.len() == 2
    };
    site.until("the shop and its agent to run", both_run).await;
}

pub async fn close(site: &Site) {
    let shop = "/apis/apps/v1/namespaces/default/deployments/shop";
    site.call("DELETE", shop, Value::Null).await.unwrap();
    until_the_machine_is_gone(site).await;
}

pub async fn until_the_machine_is_gone(site: &Site) {
    let is_gone = async || {
        site.cloud.inventory().launched().count() == 0
            && site.list("/api/v1/nodes").await.len() == 1
    };
    site.until("the machine and its Node to go", is_gone).await;
    let inventory = site.cloud.inventory();
    assert!(inventory.created > 0);
    // A slow Karpenter may make a second claim, but no claim may get a second machine.
    let claim = |machine: &Machine| {
        let is_claim = |tag: &&String| tag.starts_with("scalewright-claim:");
        machine.tags.iter().find(is_claim).cloned()
    };
    let claims: BTreeSet<_> = inventory.deleted.iter().map(claim).collect();
    assert_eq!(claims.len(), inventory.created, "{inventory:#?}");
}
