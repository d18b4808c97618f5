//! The real controller manager never lets two providers overlap, unless a pod is removed by force.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::helm::{NAMESPACE, text};
use crate::kubelets::BROKEN;
use crate::site::{Site, core};

const POD: &str = "pods/demo-provider-0";

#[tokio::test]
async fn the_next_provider_waits_until_the_last_has_stopped() {
    let site = Site::start().await;
    let upgrade = async |tag: &str| {
        let image = format!("--set provider.image=example.com/provider{tag}");
        site.install(&format!("-f cluster-autoscaler.yaml {image}"))
            .await;
    };
    upgrade(":1").await;
    let first = running(&site, ":1").await;

    site.pods_linger.store(true, Ordering::SeqCst);
    upgrade(":2").await;
    assert_alone_and_stopping(&site, &first).await;
    site.pods_linger.store(false, Ordering::SeqCst);
    let second = running(&site, ":2").await;

    // The autoscaler's Deployment shows what the provider is spared.
    let autoscaler = site.pod("demo-autoscaler").await;
    site.pods_linger.store(true, Ordering::SeqCst);
    evict(&site, &second).await;
    evict(&site, &autoscaler).await;
    let overlap = async || pods_of(&site, "autoscaler").await.len() == 2;
    site.until("a Deployment's pods to overlap", overlap).await;
    assert_alone_and_stopping(&site, &second).await;

    // The limit: no kubelet has said that the second one stopped.
    let by_force = json!({"gracePeriodSeconds": 0});
    site.call("DELETE", &core(POD), by_force).await.unwrap();
    let third = running(&site, ":2").await;
    assert_ne!(third["metadata"]["uid"], second["metadata"]["uid"]);
    site.pods_linger.store(false, Ordering::SeqCst);

    // A pod that never gets ready does not block the way back.
    upgrade(BROKEN).await;
    running(&site, BROKEN).await;
    site.helm("rollback demo --no-hooks").await;
    running(&site, ":2").await;
}

async fn running(site: &Site, tag: &str) -> Value {
    let runs = async || {
        let pod = site.get(&core(POD)).await;
        text(&pod["spec"]["containers"][0]["image"]).ends_with(tag)
            && pod["status"]["phase"] == "Running"
            && pod["metadata"]["deletionTimestamp"].is_null()
    };
    site.until(&format!("provider{tag} to run"), runs).await;
    site.get(&core(POD)).await
}

async fn evict(site: &Site, pod: &Value) {
    let name = text(&pod["metadata"]["name"]);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    site.post(&core(&format!("pods/{name}/eviction")), eviction)
        .await;
}

async fn pods_of(site: &Site, part: &str) -> Vec<Value> {
    let selector = format!("labelSelector=app.kubernetes.io/component={part}");
    site.list(&core(&format!("pods?{selector}"))).await
}

async fn assert_alone_and_stopping(site: &Site, old: &Value) {
    let is_stopping =
        async || !site.get(&core(POD)).await["metadata"]["deletionTimestamp"].is_null();
    site.until("the provider to be stopping", is_stopping).await;

    // A harmless change, to know that the controller has looked since.
    let set = format!("/apis/apps/v1/namespaces/{NAMESPACE}/statefulsets/demo-provider");
    let wait = site.get(&set).await["spec"]["minReadySeconds"].as_u64();
    let change = json!({"spec": {"minReadySeconds": wait.unwrap_or(0) + 1}});
    let changed = site.call("PATCH", &set, change).await.unwrap();
    let generation = &changed["metadata"]["generation"];
    let has_looked = async || site.get(&set).await["status"]["observedGeneration"] == *generation;
    site.until("the controller to look", has_looked).await;

    let pods = pods_of(site, "provider").await;
    let uids: Vec<_> = pods.iter().map(|pod| &pod["metadata"]["uid"]).collect();
    assert_eq!(uids, [&old["metadata"]["uid"]]);
}
