//! The behaviour suite under every switch of the Compute Engine simulator.

use std::time::Duration;

use scalewright::testing::Launches;
use scalewright_sim::{Cloud, Effect, Setting, Switch};
use tokio::time::sleep;

use super::{Mode, assert_foreign_machines_untouched, setup};

/// How long a fault stands. No provider could outlast one that stood for ever.
const FAULT_TIME: Duration = Duration::from_secs(8);

for_both!(
    managed_groups: gce_provider::ManagedGroups,
    single_instances: gce_provider::Instances;
    with_every_switch_off,
    with_each_switch_on,
);

/// What should become of launches, and the settings under which the switch bites.
fn plan(switch: &Switch) -> (Launches, Vec<Setting>) {
    let on = |name: &str| Setting::new(name);
    let (launches, mut settings) = match switch.name {
        "sold-out" | "quota" | "spent-quota" => (Launches::RunOut, vec![]),
        "launch-error" => (Launches::Fail, vec![]),
        "never-boots" => (Launches::NeverBoot, vec![]),
        "failed-insert-visible" | "queued-members" => (Launches::RunOut, vec![on("sold-out")]),
        "failed-page" | "paginated" => (Launches::Run, vec![on("page-size").value(2)]),
        "operation-expiry" => (Launches::Run, vec![on("early-wait")]),
        "slow" | "lost-reply" | "error-after-commit" | "throttle" | "server-error"
        | "html-error" | "outage" | "revoked-token" | "forbidden" | "failed-delete"
        | "boot-time" | "stale-list" | "stale-get" | "delete-time" | "page-size"
        | "unknown-fields" | "token-lifetime" | "length-required" | "empty-lists"
        | "empty-pages" | "other-link-host" | "operation-time" | "early-wait"
        | "repair-renames" | "failed-operation" | "not-ready" | "zone-down" | "zone-hangs" => {
            (Launches::Run, vec![])
        }
        "minute-limit" => return (Launches::Run, vec![on(switch.name).value(40)]),
        name => panic!("say what `{name}` should do to the provider"),
    };
    settings.push(on(switch.name));
    (launches, settings)
}

async fn with_every_switch_off<M: Mode>() {
    check::<M>("no switch", Launches::Run, Vec::new(), false).await;
}

async fn with_each_switch_on<M: Mode>() {
    for switch in Cloud::Gce.switches() {
        let (launches, settings) = plan(switch);
        let is_fault = switch.effect == Effect::Fault;
        check::<M>(switch.name, launches, settings, is_fault).await;
    }
}

async fn check<M: Mode>(name: &str, launches: Launches, settings: Vec<Setting>, is_fault: bool) {
    let (sandbox, mut autoscaler) = setup::<M>().await;
    for setting in settings {
        sandbox.set(match name {
            // A single launch that the cloud forbids is rightly failed, and not tried again.
            "revoked-token" | "forbidden" if !M::NATIVE_GROUPS => setting.route("list"),
            _ => setting,
        });
    }
    let lift = async {
        if is_fault {
            // Deletes come late in the suite, so the time runs from the first.
            while name == "failed-delete" && !sandbox.sim.counters().by_status.contains_key(&500) {
                sleep(Duration::from_millis(100)).await;
            }
            sleep(FAULT_TIME).await;
            sandbox.sim.clear(name).unwrap();
        }
        std::future::pending().await
    };
    let outcome = tokio::select! {
        outcome = autoscaler.check_behaviour(M::GROUP, launches) => outcome,
        never = lift => never,
    };
    outcome.unwrap_or_else(|violation| panic!("with {name}: {violation}"));
    assert!(
        !is_fault || !sandbox.sim.is_on(name),
        "{name} was not outlasted"
    );

    let inventory = sandbox.sim.inventory();
    let created = match launches {
        // For a managed group, the suite ends by sending one grow twice.
        Launches::Run => 3 + usize::from(M::NATIVE_GROUPS),
        Launches::NeverBoot => 3,
        _ => 0,
    };
    assert_eq!(
        (inventory.created, inventory.launched().count()),
        (created, 0),
        "{name}"
    );
    assert_eq!(inventory.targets["demo-web"], 0, "{name}");
    assert_foreign_machines_untouched(&sandbox);
}
