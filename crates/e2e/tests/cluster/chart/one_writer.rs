//! The real controller manager never lets two providers overlap, unless a pod is removed by force.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::cluster::{TestCluster, core};
use super::helm::NAMESPACE;
use super::kubelets::BROKEN;
use crate::support::objects::text;

const POD: &str = "pods/demo-provider-0";

#[tokio::test]
async fn the_next_provider_waits_until_the_last_has_stopped() {
    let cluster = TestCluster::start().await;
    let upgrade = async |tag: &str| {
        let image = format!("--set provider.image=example.com/provider{tag}");
        cluster
            .install(&format!("-f cluster-autoscaler.yaml {image}"))
            .await;
    };
    upgrade(":1").await;
    let first = running(&cluster, ":1").await;

    cluster.pods_linger.store(true, Ordering::SeqCst);
    upgrade(":2").await;
    assert_alone_and_stopping(&cluster, &first).await;
    cluster.pods_linger.store(false, Ordering::SeqCst);
    let second = running(&cluster, ":2").await;

    // The autoscaler's Deployment shows what the provider is spared.
    let autoscaler = cluster.pod("demo-autoscaler").await;
    cluster.pods_linger.store(true, Ordering::SeqCst);
    evict(&cluster, &second).await;
    evict(&cluster, &autoscaler).await;
    let overlap = async || pods_of(&cluster, "autoscaler").await.len() == 2;
    cluster
        .until("a Deployment's pods to overlap", overlap)
        .await;
    assert_alone_and_stopping(&cluster, &second).await;

    // The limit: no kubelet has said that the second one stopped.
    let by_force = json!({"gracePeriodSeconds": 0});
    cluster.call("DELETE", &core(POD), by_force).await.unwrap();
    let third = running(&cluster, ":2").await;
    assert_ne!(third["metadata"]["uid"], second["metadata"]["uid"]);
    cluster.pods_linger.store(false, Ordering::SeqCst);

    // A pod that never gets ready does not block the way back.
    upgrade(BROKEN).await;
    running(&cluster, BROKEN).await;
    cluster.helm("rollback demo --no-hooks").await;
    running(&cluster, ":2").await;
}

async fn running(cluster: &TestCluster, tag: &str) -> Value {
    let runs = async || {
        let pod = cluster.get(&core(POD)).await;
        text(&pod["spec"]["containers"][0]["image"]).ends_with(tag)
            && pod["status"]["phase"] == "Running"
            && pod["metadata"]["deletionTimestamp"].is_null()
    };
    cluster.until(&format!("provider{tag} to run"), runs).await;
    cluster.get(&core(POD)).await
}

async fn evict(cluster: &TestCluster, pod: &Value) {
    let name = text(&pod["metadata"]["name"]);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    cluster
        .post(&core(&format!("pods/{name}/eviction")), eviction)
        .await;
}

async fn pods_of(cluster: &TestCluster, part: &str) -> Vec<Value> {
    let selector = format!("labelSelector=app.kubernetes.io/component={part}");
    cluster.list(&core(&format!("pods?{selector}"))).await
}

async fn assert_alone_and_stopping(cluster: &TestCluster, old: &Value) {
    let is_stopping =
        async || !cluster.get(&core(POD)).await["metadata"]["deletionTimestamp"].is_null();
    cluster
        .until("the provider to be stopping", is_stopping)
        .await;

    // A harmless change, to know that the controller has looked since.
    let set = format!("/apis/apps/v1/namespaces/{NAMESPACE}/statefulsets/demo-provider");
    let wait = cluster.get(&set).await["spec"]["minReadySeconds"].as_u64();
    let change = json!({"spec": {"minReadySeconds": wait.unwrap_or(0) + 1}});
    let changed = cluster.patch(&set, change).await;
    let generation = &changed["metadata"]["generation"];
    let has_looked =
        async || cluster.get(&set).await["status"]["observedGeneration"] == *generation;
    cluster.until("the controller to look", has_looked).await;

    let pods = pods_of(cluster, "provider").await;
    let uids: Vec<_> = pods.iter().map(|pod| &pod["metadata"]["uid"]).collect();
    assert_eq!(uids, [&old["metadata"]["uid"]]);
}
