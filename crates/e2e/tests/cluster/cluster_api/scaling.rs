//! What the provider writes, and what it refuses to.

use scalewright::{Change, NodeGroups};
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
async fn capi_12_a_bad_batch_or_a_failed_lookup_changes_nothing() {
    on_both_versions(async |capi| {
        let web = capi.web(3).await;
        let east = capi.group("MachineDeployment", "east", 1, json!({})).await;
        capi.add_running_machines().await;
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
    capi.add_pending_machines().await;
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
