//! The writes.

use std::slice::from_ref;

use scalewright::{Change, ErrorKind, NodeGroups, testing::InstanceState};
use serde_json::json;
use tonic::Code;

use super::{
    crds::{CURRENT, OLD},
    namespace::*,
};

async fn replicas(capi: &Namespace) -> u64 {
    capi.replicas("MachineDeployment", "web").await
}

#[tokio::test]
async fn capi_9_an_increase_is_exact_bounded_and_shows_at_once() {
    on_both_versions(async |capi| {
        let web = capi.web(0).await;
        let provider = capi.provider().await;
        for target in [3, 6] {
            provider.increase(&web, 3).await.unwrap();
            provider.refresh().await.unwrap();
            assert_eq!(provider.target(&web).await.unwrap(), target);
        }
        for delta in [0, -1, 4] {
            provider.increase(&web, delta).await.unwrap_err();
        }
        // The provider has not been told of this yet.
        capi.set_bound("web", "max", "6").await;
        assert_eq!(
            provider.increase(&web, 1).await.unwrap_err().code(),
            Code::FailedPrecondition
        );
        assert_eq!(replicas(&capi).await, 6);
    })
    .await;
}

#[tokio::test]
async fn capi_10_increases_from_several_writers_add_up() {
    on_both_versions(async |capi| {
        let web = capi.web(0).await;
        let (a, b, c) = tokio::join!(capi.provider(), capi.provider(), capi.provider());
        let grow = async |provider: Provider| {
            for _ in 0..3 {
                provider
                    .cloud()
                    .grow(&Change::new(&web, 1, 1, Vec::new()))
                    .await
                    .unwrap();
            }
        };
        tokio::join!(grow(a), grow(b), grow(c));
        assert_eq!(replicas(&capi).await, 9);
    })
    .await;
}

#[tokio::test]
async fn capi_11_the_mark_alone_takes_the_named_machine_down_to_zero() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        capi.forbid("delete", "machines").await;
        let provider = capi.provider().await;
        provider
            .delete(&web, &[instance(&provider, &web, "web-03").await])
            .await
            .unwrap();
        capi.reconcile().await;
        assert_eq!(capi.machine_names().await, ["web-01", "web-02"]);

        provider
            .delete(&web, &provider.settle(&web).await.unwrap())
            .await
            .unwrap();
        capi.reconcile().await;
        assert_eq!(
            (replicas(&capi).await, capi.machine_names().await),
            (0, vec![])
        );
    })
    .await;
}

#[tokio::test]
async fn capi_11_replicas_stay_when_the_mark_cannot_be_stored() {
    let capi = Namespace::new(CURRENT).await;
    let web = capi.web(2).await;
    capi.forbid("patch", "machines").await;
    let provider = capi.provider().await;
    let refusal = provider
        .delete(&web, &[instance(&provider, &web, "web-02").await])
        .await;
    assert_eq!(refusal.unwrap_err().code(), Code::PermissionDenied);
    assert_eq!(replicas(&capi).await, 2);
}

#[tokio::test]
async fn a_drained_machine_goes_even_when_the_group_grows_before_the_controller_acts() {
    let capi = Namespace::new(CURRENT).await;
    let web = capi.web(2).await;
    let provider = capi.provider().await;
    provider
        .delete(&web, &[instance(&provider, &web, "web-02").await])
        .await
        .unwrap();
    provider.increase(&web, 1).await.unwrap();
    capi.reconcile().await;
    capi.reconcile().await;
    assert_eq!(capi.machine_names().await, ["web-01", "web-03"]);
}

#[tokio::test]
async fn capi_12_a_bad_batch_or_a_failed_lookup_changes_nothing() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        let east = capi.group("MachineDeployment", "east", 1, json!({})).await;
        capi.reconcile().await;
        capi.set_bound("web", "min", "2").await;
        let provider = capi.provider().await;
        let own = provider.instances(&web).await.unwrap();
        let mixed = [own[0].clone(), instance(&provider, &east, "east-04").await];
        assert_eq!(
            provider.delete(&web, &mixed).await.unwrap_err().code(),
            Code::NotFound
        );
        assert_eq!(
            provider.delete(&web, &own[..2]).await.unwrap_err().code(),
            Code::FailedPrecondition
        );
        capi.forbid("list", "machinesets").await;
        assert_eq!(
            provider.delete(&web, &own[..1]).await.unwrap_err().code(),
            Code::PermissionDenied
        );
        assert_eq!((replicas(&capi).await, capi.marked().await), (3, vec![]));
    })
    .await;
}

#[tokio::test]
async fn capi_12_a_failed_machine_may_be_cleared_below_the_minimum() {
    let capi = Namespace::new(OLD).await;
    let web = capi.group("MachineDeployment", "web", 1, json!({})).await;
    capi.set_bound("web", "min", "1").await;
    capi.make_and_delete_machines().await;
    capi.patch(
        "Machine",
        "web-01",
        json!({"status": {"failureMessage": "no quota"}}),
    )
    .await;
    let provider = capi.provider().await;
    provider
        .delete(&web, &provider.instances(&web).await.unwrap())
        .await
        .unwrap();
    assert_eq!(replicas(&capi).await, 0);
}

#[tokio::test]
async fn capi_13_one_decrement_across_duplicates_repeats_and_restarts() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        // So that no deletion timestamp tells what has been done.
        capi.forbid("delete", "machines").await;
        // The last process died between its two writes.
        capi.annotate(
            "Machine",
            "web-03",
            json!({capi.key("delete-machine"): "scalewright:dead"}),
        )
        .await;
        let mut provider = capi.provider().await;
        let chosen = instance(&provider, &web, "web-03").await;
        for _ in 0..2 {
            provider
                .delete(&web, &[chosen.clone(), chosen.clone()])
                .await
                .unwrap();
            provider.delete(&web, from_ref(&chosen)).await.unwrap();
            assert_eq!(replicas(&capi).await, 2);
            provider = capi.provider().await;
        }
        assert_eq!(
            instance(&provider, &web, "web-03").await.state,
            InstanceState::Deleting
        );
        capi.reconcile().await;
        assert_eq!(capi.machine_names().await, ["web-01", "web-02"]);
    })
    .await;
}

#[tokio::test]
async fn capi_14_a_refused_decrement_takes_back_our_mark_and_no_other() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        capi.annotate(
            "Machine",
            "web-02",
            json!({capi.key("delete-machine"): "yes"}),
        )
        .await;
        capi.forbid("patch", "machinedeployments").await;
        let provider = capi.provider().await;
        let refusal = provider
            .delete(&web, &provider.instances(&web).await.unwrap())
            .await;
        assert_eq!(refusal.unwrap_err().code(), Code::PermissionDenied);
        assert_eq!(capi.marked().await, ["web-02"]);
        assert_eq!(provider.target(&web).await.unwrap(), 3);
    })
    .await;
}

#[tokio::test]
async fn a_mark_left_by_a_crash_does_not_pick_the_next_victim() {
    let capi = Namespace::new(CURRENT).await;
    let web = capi.web(2).await;
    capi.forbid("delete", "machines").await;
    capi.annotate(
        "Machine",
        "web-01",
        json!({capi.key("delete-machine"): "scalewright:dead"}),
    )
    .await;
    let provider = capi.provider().await;
    provider
        .delete(&web, &[instance(&provider, &web, "web-02").await])
        .await
        .unwrap();
    capi.reconcile().await;
    assert_eq!(capi.machine_names().await, ["web-01"]);
}

#[tokio::test]
async fn capi_15_a_decrease_takes_only_pending_machines_even_below_the_minimum() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        capi.patch("MachineDeployment", "web", json!({"spec": {"replicas": 5}}))
            .await;
        capi.set_bound("web", "min", "4").await;
        capi.make_and_delete_machines().await;
        let provider = capi.provider().await;
        for delta in [1, 0, -3] {
            provider.decrease(&web, delta).await.unwrap_err();
        }
        provider.decrease(&web, -2).await.unwrap();
        capi.reconcile().await;
        assert_eq!(capi.machine_names().await, ["web-01", "web-02", "web-03"]);

        // As if the last place had been filled after the kit's read.
        let late = provider
            .cloud()
            .cancel(&Change::new(&web, 1, 2, Vec::new()))
            .await;
        assert_eq!(late.unwrap_err().kind(), ErrorKind::Refused);
    })
    .await;
}

#[tokio::test]
async fn capi_16_a_rollout_stops_scale_down_and_not_scale_up() {
    on_both_versions(async |capi| {
        let web = capi.web(2).await;
        let provider = capi.provider().await;
        let chosen = [instance(&provider, &web, "web-02").await];
        capi.add_set(&capi.get("MachineDeployment", "web").await, 2, &json!(1))
            .await;
        // Before the provider has been told, and after.
        let min = async || provider.groups().await.unwrap()[0].min_size;
        for _ in 0..2 {
            let refusal = provider.delete(&web, &chosen).await.unwrap_err();
            assert!(refusal.message().contains("being rolled out"), "{refusal}");
            shows(&provider, "a raised minimum", async || min().await == 2).await;
        }
        provider.increase(&web, 1).await.unwrap();
        assert_eq!((replicas(&capi).await, capi.marked().await), (3, vec![]));

        let draining = json!({"spec": {"replicas": 0}, "status": {"replicas": 2}});
        capi.patch("MachineSet", "web-r1", draining).await;
        assert_eq!(capi.provider().await.groups().await.unwrap()[0].min_size, 3);
        capi.patch("MachineSet", "web-r1", json!({"status": {"replicas": 0}}))
            .await;
        shows(&provider, "the old minimum", async || min().await == 0).await;
    })
    .await;
}

#[tokio::test]
async fn capi_17_a_pool_shrinks_only_through_machines_and_only_if_it_honors_the_annotation() {
    on_both_versions(async |capi| {
        let ids = ["test://zone-a/pool-01", "test://zone-a/pool-02"];
        let listed = json!({"spec": {"providerIDList": ids}});
        let pool = capi.group("MachinePool", "pool", 2, listed).await;
        let object = capi.get("MachinePool", "pool").await;
        let state = async || {
            (
                capi.replicas("MachinePool", "pool").await,
                capi.marked().await,
            )
        };

        for (chosen, cause) in [
            (ids[1], "has no Machine"),
            (ids[0], "honors-delete-machine=true"),
        ] {
            capi.join(&capi.add_machine(&object).await).await;
            let provider = capi.provider().await;
            assert_eq!(provider.groups().await.unwrap()[0].min_size, 2);
            let first = [instance(&provider, &pool, "pool-01").await];
            let refusal = provider.delete(&pool, &first).await.unwrap_err();
            assert!(refusal.message().contains(cause), "{refusal}");
            // The kit lets an instance that never joined through a hold.
            let change = Change::new(&pool, 1, 1, vec![chosen.to_owned()]);
            let refusal = provider.cloud().remove(&change).await.unwrap_err();
            assert!(refusal.message().contains(cause), "{refusal}");
            assert_eq!(state().await, (2, vec![]));
        }

        let trusted = json!({"scalewright.dev/honors-delete-machine": "true"});
        capi.annotate("MachinePool", "pool", trusted).await;
        let provider = capi.provider().await;
        let first = [instance(&provider, &pool, "pool-01").await];
        provider.delete(&pool, &first).await.unwrap();
        assert_eq!(state().await, (1, vec!["pool-01".to_owned()]));
    })
    .await;
}
