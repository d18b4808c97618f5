//! The KARP rules that only a failing cloud can test, on both providers.

use std::time::Duration;

use scalewright::testing::Karpenter;
use scalewright_e2e::Sandbox;
use scalewright_proto::karpenter::{self as pb, error::Kind};
use scalewright_sim::Setting;
use tokio::time::sleep;

use super::{LIST_LAG, NEXT_LIST, SOLD_OUT_FOR, Vendor, delete, kind, recover, setup, small, zone};
use crate::seconds;

/// Ways in which a request fails without effect: 401, 403, 429, 500, 502 and 503.
const FAILURES: [&str; 6] = [
    "revoked-token",
    "forbidden",
    "throttle",
    "server-error",
    "html-error",
    "outage",
];

for_both!(
    digitalocean: digitalocean_provider::DigitalOcean,
    gce: gce_provider::Instances;
    karp_create_2_a_lost_reply_makes_one_machine,
    karp_create_2_a_kill_during_a_create_makes_one_machine,
    karp_create_6_7_8_a_stock_out_falls_back_is_marked_and_passes,
    karp_create_6_7_a_quota_is_a_lack_of_capacity,
    karp_create_7_a_refusal_after_a_lost_reply_does_not_end_the_claim,
    karp_create_7_parameters_that_the_cloud_refuses_leave_nothing,
    karp_delete_2_no_failure_passes_for_gone,
    karp_delete_2_a_slow_deletion_with_a_lost_reply_ends_only_when_it_has,
    karp_get_1_a_new_machine_is_found_while_reads_lag,
    karp_list_1_a_list_is_whole_or_fails,
    karp_list_2_a_destroyed_machine_leaves_the_list,
    karp_types_1_a_catalog_is_whole_or_fails,
    karp_types_5_the_catalog_comes_from_memory,
    karp_class_2_broken_parameters_stop_no_get_list_or_delete,
);

/// As long as the configuration allows, less a margin.
fn lag_reads(sandbox: &Sandbox) {
    for switch in ["stale-list", "stale-get"] {
        sandbox.set(Setting::new(switch).value(LIST_LAG as f64 - 0.5));
    }
}

/// Repeats Create as Karpenter does, which it would not after a typed error.
async fn launch<V: Vendor>(karpenter: &Karpenter<V>, name: &str) -> pb::Machine {
    for _ in 0..30 {
        match karpenter.create(&small::<V>(name)).await {
            Ok(machine) => return machine,
            Err(error) => assert_eq!(error.kind(), Kind::Unspecified, "{error:?}"),
        }
        seconds(1).await;
    }
    panic!("{name} is never launched");
}

async fn listed<V: Vendor>(karpenter: &Karpenter<V>) -> Vec<String> {
    let machines = karpenter.list().await.unwrap().into_iter();
    machines.map(|machine| machine.provider_id).collect()
}

/// Every offering, and the zones in which the small type has one that is unavailable.
async fn offerings<V: Vendor>(karpenter: &Karpenter<V>) -> (Vec<String>, Vec<String>) {
    let (mut all, mut unavailable) = (Vec::new(), Vec::new());
    for sold in karpenter.catalog().await.unwrap() {
        for offering in sold.offerings {
            let name = format!("{} {} {}", sold.name, offering.zone, offering.capacity_type);
            if sold.name == V::SMALL && !offering.available {
                unavailable.push(offering.zone);
            }
            all.push(name);
        }
    }
    (all, unavailable)
}

async fn karp_create_2_a_lost_reply_makes_one_machine<V: Vendor>() {
    for switch in ["lost-reply", "error-after-commit"] {
        let (sandbox, karpenter) = setup::<V>().await;
        lag_reads(&sandbox);
        sandbox.set(Setting::new(switch).route("create"));
        let (one, other) = tokio::join!(launch(&karpenter, "a"), launch(&karpenter, "a"));
        assert_eq!(one.provider_id, other.provider_id);
        assert_eq!(sandbox.launched(), [one.provider_id]);
        assert!(sandbox.sim.counters().by_switch.contains_key(switch));
    }
}

async fn karp_create_2_a_kill_during_a_create_makes_one_machine<V: Vendor>() {
    let (sandbox, mut karpenter) = setup::<V>().await;
    lag_reads(&sandbox);
    sandbox.set(Setting::new("slow").value(10).route("create").times(1));
    let created = async {
        while sandbox.sim.inventory().created == 0 {
            sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        machine = launch(&karpenter, "a") => panic!("the reply was not held: {machine:?}"),
        () = created => {}
    }
    karpenter.restart().await.unwrap();
    // A second try would go to the other zone, where not even a unique name would stop it.
    sandbox.set(Setting::new("sold-out").value(V::ZONES[0]));
    let machine = launch(&karpenter, "a").await;
    assert_eq!(sandbox.launched(), [machine.provider_id]);
}

async fn karp_create_6_7_8_a_stock_out_falls_back_is_marked_and_passes<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    let (all, _) = offerings(&karpenter).await;
    sandbox.set(Setting::new("sold-out").value(V::ZONES[0]));
    let machine = launch(&karpenter, "a").await;
    assert_eq!(zone(&machine), V::ZONES[1]);
    assert_eq!(offerings(&karpenter).await.1, V::ZONES[..1]);

    sandbox.set(Setting::new("sold-out"));
    let refusal = kind(karpenter.create(&small::<V>("b")).await);
    assert_eq!(refusal, Some(Kind::InsufficientCapacity));
    let (still_listed, unavailable) = offerings(&karpenter).await;
    assert_eq!(unavailable, V::ZONES);
    assert_eq!(still_listed, all, "KARP-TYPES-1");
    assert_eq!(listed(&karpenter).await, [&*machine.provider_id]);
    assert_eq!(sandbox.sim.inventory().created, 1);

    sandbox.sim.clear_all();
    seconds(SOLD_OUT_FOR).await;
    assert_eq!(offerings(&karpenter).await, (all, Vec::new()));
    assert_eq!(zone(&launch(&karpenter, "c").await), V::ZONES[0]);
}

async fn karp_create_6_7_a_quota_is_a_lack_of_capacity<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    sandbox.set(Setting::new("quota"));
    let refusal = kind(karpenter.create(&small::<V>("a")).await);
    assert_eq!(refusal, Some(Kind::InsufficientCapacity));
    // Where there is Spot, the quota covers that too.
    let (_, mut unavailable) = offerings(&karpenter).await;
    unavailable.dedup();
    assert_eq!(unavailable, V::ZONES, "KARP-CREATE-8");
    assert_eq!(sandbox.sim.inventory().created, 0);
}

async fn karp_create_7_a_refusal_after_a_lost_reply_does_not_end_the_claim<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    // After this list, the provider needs no other before it creates.
    seconds(LIST_LAG + 1).await;
    karpenter.list().await.unwrap();
    sandbox.set(Setting::new("lost-reply").route("create"));
    sandbox.set(Setting::new("revoked-token").route("list"));
    for _ in 0..2 {
        let failure = kind(karpenter.create(&small::<V>("a")).await);
        assert_eq!(failure, Some(Kind::Unspecified));
        seconds(3).await;
    }
    recover(&sandbox).await;
    sandbox.set(Setting::new("sold-out"));
    launch(&karpenter, "a").await;
    assert_eq!(sandbox.sim.inventory().created, 1);
}

async fn karp_create_7_parameters_that_the_cloud_refuses_leave_nothing<V: Vendor>() {
    let (sandbox, mut karpenter) = setup::<V>().await;
    karpenter.class.parameters = V::MISTYPED_PARAMETERS.into();
    let refusal = kind(karpenter.create(&small::<V>("a")).await);
    assert_eq!(refusal, Some(Kind::ClassNotReady));
    assert_eq!(kind(karpenter.validate().await), Some(Kind::ClassNotReady));
    assert_eq!(sandbox.sim.inventory().created, 0);
}

async fn karp_delete_2_no_failure_passes_for_gone<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    let machine = launch(&karpenter, "a").await;
    seconds(LIST_LAG).await;
    let everywhere = FAILURES.map(Setting::new);
    let on_deletes = ["revoked-token", "throttle", "server-error"].map(Setting::new);
    let on_deletes = on_deletes.map(|setting| setting.route("delete"));
    for setting in everywhere.into_iter().chain(on_deletes) {
        sandbox.set(setting.clone());
        let outcome = kind(karpenter.delete(&machine).await);
        assert_ne!(outcome, Some(Kind::NotFound), "{setting:?}");
        let outcome = kind(karpenter.get(&machine).await);
        assert_ne!(outcome, Some(Kind::NotFound), "KARP-GET-1: {setting:?}");
        // A delete that the provider goes on with in the background must meet the fault too.
        seconds(25).await;
        assert_eq!(sandbox.launched(), [&*machine.provider_id], "{setting:?}");
        recover(&sandbox).await;
    }
    delete(&sandbox, &karpenter, &machine).await;
}

async fn karp_delete_2_a_slow_deletion_with_a_lost_reply_ends_only_when_it_has<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    lag_reads(&sandbox);
    let sibling = launch(&karpenter, "a").await;
    let machine = launch(&karpenter, "b").await;
    sandbox.set(Setting::new("delete-time").value(20));
    sandbox.set(Setting::new("lost-reply").route("delete").times(1));
    delete(&sandbox, &karpenter, &machine).await;
    assert_eq!(sandbox.launched(), [sibling.provider_id]);
}

async fn karp_get_1_a_new_machine_is_found_while_reads_lag<V: Vendor>() {
    let (sandbox, mut karpenter) = setup::<V>().await;
    lag_reads(&sandbox);
    let machine = launch(&karpenter, "a").await;
    let id = &*machine.provider_id;
    assert_eq!(karpenter.cloud().get(id).await.unwrap(), None, "no lag");
    assert_eq!(karpenter.get(&machine).await.unwrap().provider_id, id);
    assert_eq!(listed(&karpenter).await, [id], "KARP-LIST-1");

    let machine = launch(&karpenter, "b").await;
    karpenter.restart().await.unwrap();
    let found = karpenter.get(&machine).await.unwrap();
    assert_eq!(found.provider_id, machine.provider_id);
}

async fn karp_list_1_a_list_is_whole_or_fails<V: Vendor>() {
    let (sandbox, mut karpenter) = setup::<V>().await;
    for name in ["a", "b", "c", "d", "e"] {
        launch(&karpenter, name).await;
    }
    // The new process knows only what its lists show.
    karpenter.restart().await.unwrap();
    let small_pages = || Setting::new("page-size").value(2);
    for switch in ["failed-page"].into_iter().chain(FAILURES) {
        sandbox.set(small_pages());
        sandbox.set(Setting::new(switch));
        let failure = kind(karpenter.list().await);
        assert!(failure.is_some_and(|it| it != Kind::NotFound), "{switch}");
        recover(&sandbox).await;
    }
    sandbox.set(small_pages());
    assert_eq!(listed(&karpenter).await, sandbox.launched());
}

async fn karp_list_2_a_destroyed_machine_leaves_the_list<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    let destroyed = launch(&karpenter, "a").await;
    let stopped = launch(&karpenter, "b").await;
    seconds(LIST_LAG).await;
    sandbox.sim.destroy(&destroyed.provider_id).unwrap();
    sandbox.sim.power_off(&stopped.provider_id).unwrap();
    seconds(NEXT_LIST).await;

    let machines = karpenter.list().await.unwrap();
    let shown = Vec::from_iter(machines.iter().map(|it| (&it.provider_id, it.state())));
    assert_eq!(shown, [(&stopped.provider_id, pb::machine::State::Stopped)]);
    assert_eq!(kind(karpenter.get(&destroyed).await), Some(Kind::NotFound));
}

async fn karp_types_1_a_catalog_is_whole_or_fails<V: Vendor>() {
    let (sandbox, mut karpenter) = setup::<V>().await;
    let whole = offerings(&karpenter).await;
    sandbox.set(Setting::new("page-size").value(5));
    sandbox.set(Setting::new("failed-page"));
    // Long enough for the provider to read it again, in vain.
    for wait in [301, 5, 0] {
        assert_eq!(offerings(&karpenter).await, whole);
        seconds(wait).await;
    }
    assert!(sandbox.sim.counters().by_switch.contains_key("failed-page"));

    karpenter.restart().await.unwrap();
    assert_eq!(kind(karpenter.catalog().await), Some(Kind::Unspecified));
    recover(&sandbox).await;
    assert_eq!(offerings(&karpenter).await, whole);
}

async fn karp_types_5_the_catalog_comes_from_memory<V: Vendor>() {
    let (sandbox, karpenter) = setup::<V>().await;
    karpenter.catalog().await.unwrap();
    sandbox.sim.reset_counters();
    for _ in 0..100 {
        karpenter.catalog().await.unwrap();
    }
    assert_eq!(sandbox.sim.counters().total, 0);
}

async fn karp_class_2_broken_parameters_stop_no_get_list_or_delete<V: Vendor>() {
    for broken in [V::MISTYPED_PARAMETERS, r#"{"unknown": 1}"#, "{["] {
        let (sandbox, mut karpenter) = setup::<V>().await;
        let machine = launch(&karpenter, "a").await;
        karpenter.class.parameters = broken.into();
        karpenter.restart().await.unwrap();
        karpenter.get(&machine).await.unwrap();
        assert_eq!(listed(&karpenter).await, [&*machine.provider_id]);
        delete(&sandbox, &karpenter, &machine).await;
    }
}
