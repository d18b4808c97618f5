//! A workload that needs one machine, and then none. The simulator's inventory is the judge.

use std::collections::BTreeSet;

use scalewright_sim::Machine;

use super::cluster::TestCluster;

pub async fn deploy(cluster: &TestCluster) {
    cluster.apply(include_str!("workload.yaml")).await;
    let both_run = async || {
        let running = "/api/v1/namespaces/default/pods?fieldSelector=status.phase=Running";
        cluster.list(running).await.len() == 2
    };
    cluster
        .until("the Deployment and the DaemonSet to run", both_run)
        .await;
}

pub async fn remove(cluster: &TestCluster) {
    let deployments = "/apis/apps/v1/namespaces/default/deployments";
    cluster.delete(deployments, "web").await;
    until_the_machine_is_gone(cluster).await;
}

pub async fn until_the_machine_is_gone(cluster: &TestCluster) {
    let is_gone = async || {
        cluster.cloud.inventory().launched().count() == 0
            && cluster.list("/api/v1/nodes").await.len() == 1
    };
    cluster
        .until("the machine and its Node to go", is_gone)
        .await;
    let inventory = cluster.cloud.inventory();
    assert!(inventory.created > 0);
    // A slow Karpenter may make a second claim, but no claim may get a second machine.
    let claim = |machine: &Machine| {
        let is_claim = |tag: &&String| tag.starts_with("scalewright-claim:");
        machine.tags.iter().find(is_claim).cloned()
    };
    let claims: BTreeSet<_> = inventory.deleted.iter().map(claim).collect();
    assert_eq!(claims.len(), inventory.created, "{inventory:#?}");
}
