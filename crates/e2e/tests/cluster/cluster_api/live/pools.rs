//! MachinePools, whose infrastructure provider chooses which machine goes.

use std::sync::atomic::Ordering;

use scalewright::{Change, ErrorKind, NodeGroups, testing::InstanceState};
use serde_json::{Value, json};

use super::{Live, infrastructure::IGNORES_ANNOTATION};
use crate::cluster_api::namespace::{Provider, instance, shows};

const HONORS: &str = "scalewright.dev/honors-delete-machine";

/// Makes a pool of three, and returns its ID and its Machines.
async fn pool(capi: &Live, annotations: Value) -> (String, Vec<String>) {
    let edits = json!({"metadata": {"annotations": annotations}});
    let id = capi.group("MachinePool", "pool", 3, edits).await;
    (id, settle(capi, 3).await)
}

/// The controller copies the list of instances to the MachinePool after it has seen to the Machines.
async fn settle(capi: &Live, replicas: u32) -> Vec<String> {
    let machines = capi.settle(replicas).await;
    let ids = Value::from_iter(machines.iter().map(|name| capi.provider_id(name)));
    capi.play_until("the list of instances", async || {
        capi.get("MachinePool", "pool").await["spec"]["providerIDList"] == ids
    })
    .await;
    machines
}

async fn minimum(provider: &Provider) -> i32 {
    provider.groups().await.unwrap()[0].min_size
}

#[tokio::test]
async fn a_pool_that_honors_the_annotation_loses_the_named_machine_and_then_grows() {
    let capi = Live::new().await;
    let (pool, mut machines) = pool(&capi, json!({HONORS: "true"})).await;
    let provider = capi.provider().await;
    let chosen = instance(&provider, &pool, &machines.remove(2)).await;
    provider.delete(&pool, &[chosen]).await.unwrap();
    // This would take away the surplus for which the pool removes the drained Machine.
    let change = Change::new(&pool, 1, 3, Vec::new());
    let early = provider.cloud().grow(&change).await;
    assert_eq!(early.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(settle(&capi, 2).await, machines);

    // While it is short of an instance, a decrement would remove nothing.
    provider.increase(&pool, 1).await.unwrap();
    let chosen = instance(&provider, &pool, &machines[0]).await;
    let refusal = provider.delete(&pool, &[chosen]).await.unwrap_err();
    assert!(refusal.message().contains("fewer instances"), "{refusal}");
    settle(&capi, 3).await;
    shows(&provider, "no hold", async || minimum(&provider).await == 0).await;
}

#[tokio::test]
async fn a_pool_that_ignores_the_annotation_loses_none_or_if_vouched_for_only_one() {
    let capi = Live::new().await;
    let (pool, machines) = pool(&capi, json!({IGNORES_ANNOTATION: ""})).await;
    let provider = capi.provider().await;
    let chosen = [instance(&provider, &pool, &machines[2]).await];
    provider.delete(&pool, &chosen).await.unwrap_err();
    assert_eq!(capi.replicas("MachinePool", "pool").await, 3);

    capi.annotate("MachinePool", "pool", json!({HONORS: "true"}))
        .await;
    shows(&provider, "no hold", async || minimum(&provider).await == 0).await;
    provider.delete(&pool, &chosen).await.unwrap();
    assert_eq!(settle(&capi, 2).await, machines[1..]);

    // The Machine that it kept is listed again, and no second one is put at risk.
    for provider in [provider, capi.provider().await] {
        shows(&provider, "the Machine that was kept", async || {
            instance(&provider, &pool, &machines[2]).await.state == InstanceState::Running
        })
        .await;
        assert_eq!(minimum(&provider).await, 2);
        let refusal = provider.delete(&pool, &chosen).await.unwrap_err();
        assert!(refusal.message().contains(&machines[2]), "{refusal}");
    }
    let provider = capi.provider().await;
    provider.increase(&pool, 1).await.unwrap();
    assert_eq!(settle(&capi, 3).await[..2], machines[1..]);
    assert_eq!(minimum(&capi.provider().await).await, 3);
    assert_eq!(capi.made.load(Ordering::Relaxed), 4);
}
