//! The behaviour suite under each of the simulator's switches, and again once it is off.

use scalewright::testing::Launches;
use scalewright_sim::{Actor, Cloud, Setting, Switch};

use super::{sandbox, start};
use crate::seconds;

/// Long enough to meet the suite's first delete.
const FAULT_SECONDS: u64 = 20;

struct Case {
    launches: Launches,
    group: &'static str,
    /// A fault that no provider could outlast is lifted after a while.
    lifted: bool,
    /// What the switch needs in order to show.
    with: Option<Setting>,
}

fn case(switch: &str) -> Case {
    let mut case = Case {
        launches: Launches::Run,
        group: "web",
        lifted: false,
        with: None,
    };
    match switch {
        "slow"
        | "boot-time"
        | "stale-list"
        | "stale-get"
        | "stale-tags"
        | "delete-time"
        | "archive"
        | "page-size"
        | "last-page"
        | "unknown-fields"
        | "pending-event"
        | "invalid-as-400"
        | "minute-limit"
        | "hour-limit"
        | "lost-reply"
        | "error-after-commit"
        | "oldest-actions-first" => {}
        "gpu-quota" => (case.group, case.launches) = ("train", Launches::RunOut),
        "gpus-not-by-tag" => case.group = "train",
        "throttle" | "server-error" | "html-error" | "outage" | "failed-delete" => {
            case.lifted = true;
        }
        "failed-page" => {
            (case.lifted, case.with) = (true, Some(Setting::new("page-size").value(2)))
        }
        // A create that is denied is reported, and not sent again.
        "revoked-token" | "forbidden" | "missing-scope" => {
            (case.lifted, case.launches) = (true, Launches::Fail);
        }
        "sold-out" | "quota" => case.launches = Launches::RunOut,
        "catalog-shows-stock" => {
            case.launches = Launches::RunOut;
            case.with = Some(Setting::new("sold-out").value("s-2vcpu-4gb"));
        }
        "create-errors" | "create-vanishes" => case.launches = Launches::Fail,
        "never-boots" => case.launches = Launches::NeverBoot,
        _ => panic!("say here what the provider should do under `{switch}`"),
    }
    case
}

async fn check(switch: &Switch) {
    let (name, case) = (switch.name, case(switch.name));
    let sandbox = sandbox().await;
    let mut autoscaler = start(&sandbox).await;
    sandbox.set(Setting::new(name));
    case.with
        .into_iter()
        .for_each(|setting| sandbox.set(setting));

    let lift = async {
        if case.lifted {
            seconds(FAULT_SECONDS).await;
            let statuses = sandbox.sim.counters().by_status;
            let struck = statuses
                .keys()
                .any(|status| *status > 400 && *status != 404);
            assert!(struck, "`{name}` never struck");
            sandbox.sim.clear(name).unwrap();
        }
    };
    let (on, ()) = tokio::join!(autoscaler.check_behaviour(case.group, case.launches), lift);
    on.unwrap_or_else(|violation| panic!("with `{name}` on: {violation}"));

    sandbox.sim.clear_all();
    let off = autoscaler.check_behaviour(case.group, Launches::Run).await;
    off.unwrap_or_else(|violation| panic!("after `{name}`: {violation}"));

    let inventory = sandbox.sim.inventory();
    let refused =
        case.launches == Launches::RunOut || case.lifted && case.launches == Launches::Fail;
    assert_eq!(inventory.created, if refused { 3 } else { 6 }, "{name}");
    assert_eq!(inventory.launched().count(), 0, "{name}");
    assert!(inventory.machines.iter().all(|it| it.writes == 0), "{name}");
    assert!(
        inventory
            .deleted
            .iter()
            .all(|it| it.created_by == Actor::Api),
        "{name}"
    );
}

#[test]
fn the_behaviour_suite_passes_with_every_switch_on_and_off() {
    assert_ne!(Cloud::DigitalOcean.switches().count(), 0);
    for switch in Cloud::DigitalOcean.switches() {
        // A runtime each, so that the tickers of earlier cases do not pile up.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().start_paused(true).build().unwrap();
        runtime.block_on(check(switch));
    }
}
