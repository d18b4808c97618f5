//! What the controllers make of the provider's writes to a MachineDeployment.

use std::{slice::from_ref, sync::atomic::Ordering};

use scalewright::{Change, ErrorKind, NodeGroups, testing::InstanceState};
use serde_json::json;

use super::{Live, made_from, on_both_versions};
use crate::cluster_api::namespace::{instance, shows};
use crate::support::api::NODES;

async fn replicas(capi: &Live) -> u64 {
    capi.replicas("MachineDeployment", "web").await
}

#[tokio::test]
async fn a_group_grows_from_zero_and_loses_exactly_the_named_machines() {
    let capi = Live::new().await;
    let (web, _) = capi.web(0).await;
    let provider = capi.provider().await;
    provider.increase(&web, 3).await.unwrap();
    let mut machines = capi.settle(3).await;
    provider.settle(&web).await.unwrap();

    let chosen = machines.remove(1);
    let member = instance(&provider, &web, &chosen).await;
    assert_eq!(member.id, capi.provider_id(&chosen));
    provider.delete(&web, &[member]).await.unwrap();
    assert_eq!(capi.settle(2).await, machines);
    assert!(capi.api.find(NODES, &chosen).await.is_none());

    let rest = provider.settle(&web).await.unwrap();
    provider.delete(&web, &rest).await.unwrap();
    capi.settle(0).await;
    assert_eq!(capi.made.load(Ordering::Relaxed), 3);
}

#[tokio::test]
async fn capi_11_the_annotation_alone_takes_the_named_machine_and_not_one_left_by_a_crash() {
    let capi = Live::new().await;
    let (web, mut machines) = capi.web(3).await;
    // So that only the annotation picks the victim.
    capi.forbid("delete", "machines").await;
    let stale = json!({capi.key("delete-machine"): "scalewright:dead"});
    for machine in [&machines[0], &machines[2]] {
        capi.annotate("Machine", machine, stale.clone()).await;
    }
    let provider = capi.provider().await;
    let chosen = instance(&provider, &web, &machines.remove(1)).await;
    provider.delete(&web, &[chosen]).await.unwrap();
    assert_eq!(capi.settle(2).await, machines);
}

#[tokio::test]
async fn a_drained_machine_goes_even_when_the_group_grows_before_the_controller_acts() {
    let capi = Live::new().await;
    let (web, before) = capi.web(2).await;
    capi.pause_set(true).await;
    let provider = capi.provider().await;
    let chosen = instance(&provider, &web, &before[1]).await;
    provider.delete(&web, &[chosen]).await.unwrap();
    provider.increase(&web, 1).await.unwrap();
    capi.pause_set(false).await;
    let after = capi.settle(2).await;
    assert!(after.contains(&before[0]) && !after.contains(&before[1]));
}

#[tokio::test]
async fn capi_13_one_decrement_across_duplicates_repeats_and_restarts() {
    let capi = Live::new().await;
    let (web, mut machines) = capi.web(3).await;
    // So that no deletion timestamp tells what has been done.
    capi.forbid("delete", "machines").await;
    capi.pause_set(true).await;
    let (mut provider, name) = (capi.provider().await, machines.remove(1));
    let chosen = instance(&provider, &web, &name).await;
    for _ in 0..2 {
        let twice = [chosen.clone(), chosen.clone()];
        provider.delete(&web, &twice).await.unwrap();
        provider.delete(&web, from_ref(&chosen)).await.unwrap();
        assert_eq!(replicas(&capi).await, 2);
        provider = capi.provider().await;
    }
    let state = instance(&provider, &web, &name).await.state;
    assert_eq!(state, InstanceState::Deleting);
    capi.pause_set(false).await;
    assert_eq!(capi.settle(2).await, machines);
}

#[tokio::test]
async fn capi_15_a_decrease_takes_only_pending_machines_even_below_the_minimum() {
    let capi = Live::new().await;
    let (web, running) = capi.web(2).await;
    capi.provider().await.increase(&web, 2).await.unwrap();
    capi.set_bound("web", "min", "3").await;
    capi.until_machines(4).await;
    let provider = capi.provider().await;
    for delta in [1, 0, -3] {
        provider.decrease(&web, delta).await.unwrap_err();
    }
    provider.decrease(&web, -2).await.unwrap();
    assert_eq!(capi.settle(2).await, running);

    // As if the last place had been filled after the kit's read.
    let change = Change::new(&web, 1, 1, Vec::new());
    let late = provider.cloud().cancel(&change).await;
    assert_eq!(late.unwrap_err().kind(), ErrorKind::Refused);
}

#[tokio::test]
async fn capi_16_a_rollout_stops_scale_down_and_not_scale_up() {
    let capi = Live::new().await;
    let (web, old) = capi.web(1).await;
    let provider = capi.provider().await;
    let chosen = [instance(&provider, &web, &old[0]).await];
    let next = made_from(capi.add_template("next").await);
    capi.patch("MachineDeployment", "web", next).await;
    capi.until_machines(2).await;

    // Before the provider has been told, and after.
    let min = async || provider.groups().await.unwrap()[0].min_size;
    for _ in 0..2 {
        let refusal = provider.delete(&web, &chosen).await.unwrap_err();
        assert!(refusal.message().contains("being rolled out"), "{refusal}");
        shows(&provider, "a raised minimum", async || min().await == 1).await;
    }
    provider.increase(&web, 1).await.unwrap();
    assert_eq!((replicas(&capi).await, capi.marked().await), (2, vec![]));

    capi.play_until("the end of the hold", async || {
        provider.refresh().await.is_ok() && min().await == 0
    })
    .await;
    let mut new = capi.settle(2).await;
    assert!(!new.contains(&old[0]));
    provider.settle(&web).await.unwrap();
    let chosen = instance(&provider, &web, &new.remove(0)).await;
    provider.delete(&web, &[chosen]).await.unwrap();
    assert_eq!(capi.settle(1).await, new);
}

#[tokio::test]
async fn a_failed_machine_shows_its_infrastructures_message_and_can_be_cleared() {
    on_both_versions(async |capi| {
        let (web, _) = capi.web(0).await;
        let provider = capi.provider().await;
        provider.increase(&web, 1).await.unwrap();
        capi.until_machines(1).await;
        let name = capi.machine_names().await.remove(0);
        capi.fail(&name, "InsufficientResources", "zone-a has no hosts left")
            .await;
        shows(&provider, "the failure", async || {
            provider.instances(&web).await.unwrap()[0].state == InstanceState::Failed
        })
        .await;

        let failed = instance(&provider, &web, &name).await;
        let message = &failed.error_message;
        assert!(message.ends_with("zone-a has no hosts left"), "{message}");
        assert_eq!(failed.error_class, 1);
        provider.delete(&web, &[failed]).await.unwrap();
        capi.settle(0).await;
        assert_eq!(capi.made.load(Ordering::Relaxed), 0);
    })
    .await;
}
