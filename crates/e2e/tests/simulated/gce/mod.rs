//! Compute Engine: the set-up, and what must hold for both of its traits.

mod disks;
mod groups;
mod karpenter;
mod many_groups;
mod switches;
mod zones;

use std::time::Duration;

use gce_provider::{Instances, ManagedGroups};
use scalewright::testing::{Autoscaler, Instance, InstanceState};
use scalewright_e2e::{Sandbox, workspace};
use scalewright_sim::{Actor, Cloud, Plant, Setting};
use serde_json::json;
use tokio::time::{Instant, sleep};

/// As in the provider's own configuration files, which these tests run.
const LIST_LAG: f64 = 3.0;

pub trait Mode: Sized {
    const CONFIG: &str;
    const NATIVE_GROUPS: bool;
    const GROUP: &str;
    /// The simulator's routes.
    const CREATE: &str;
    const LIST: &str;

    async fn start(config: &str) -> scalewright::Result<Autoscaler<Self>>;
}

impl Mode for ManagedGroups {
    const CONFIG: &str = include_str!("../../../../../reference-providers/gce/config.yaml");
    const NATIVE_GROUPS: bool = true;
    const GROUP: &str = "demo-web";
    const CREATE: &str = "instanceGroupManagers.createInstances";
    const LIST: &str = "instanceGroupManagers.listManagedInstances";

    async fn start(config: &str) -> scalewright::Result<Autoscaler<Self>> {
        Autoscaler::node_groups(config).await
    }
}

impl Mode for Instances {
    const CONFIG: &str =
        include_str!("../../../../../reference-providers/gce/config.instances.yaml");
    const NATIVE_GROUPS: bool = false;
    const GROUP: &str = "web";
    const CREATE: &str = "instances.insert";
    const LIST: &str = "instances.list";

    async fn start(config: &str) -> scalewright::Result<Autoscaler<Self>> {
        Autoscaler::machines(config).await
    }
}

/// The sample configurations take the place of its own.
pub async fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new(Cloud::Gce, json!({})).await;
    let shipped = workspace::read("reference-providers/gce/sim-token.txt");
    sandbox.write("token", &shipped);
    sandbox
}

pub fn sample_config<M: Mode>(sandbox: &Sandbox) -> String {
    let usual_url = "http://127.0.0.1:8092/compute/v1/";
    assert!(M::CONFIG.contains(usual_url), "it must be a simulator's");
    M::CONFIG
        .replace(usual_url, &sandbox.sim.api_url())
        .replace("sim-token.txt", sandbox.path("token").to_str().unwrap())
        // The shorter timeout ends the wait for a machine that never boots.
        + "cloudTimeout: 45s\n"
}

pub fn assert_foreign_machines_untouched(sandbox: &Sandbox) {
    let inventory = sandbox.sim.inventory();
    for machine in inventory.machines.iter().chain(&inventory.deleted) {
        let is_foreign = machine.created_by == Actor::Outside;
        assert!(!is_foreign || machine.writes == 0, "{machine:?}");
    }
    assert_eq!(inventory.targets["other-batch"], 2);
    let counters = sandbox.sim.counters();
    assert_eq!(counters.by_route["instanceGroupManagers.resize"], 0);
    assert_eq!(counters.by_route["unknown"], 0);
}

pub async fn setup<M: Mode>() -> (Sandbox, Autoscaler<M>) {
    let sandbox = sandbox().await;
    let autoscaler = M::start(&sample_config::<M>(&sandbox)).await.unwrap();
    // Until then the kit queues a group's writes, and no call would wait for the cloud.
    sleep(Duration::from_secs_f64(LIST_LAG)).await;
    (sandbox, autoscaler)
}

/// Sorted, like the sandbox's launched machines.
pub fn ids(instances: &[Instance]) -> Vec<String> {
    let mut ids = Vec::from_iter(instances.iter().map(|instance| instance.id.clone()));
    ids.sort();
    ids
}

pub async fn grow<M: Mode>(autoscaler: &Autoscaler<M>, count: i32) -> Vec<Instance> {
    autoscaler.increase(M::GROUP, count).await.unwrap();
    autoscaler.settle(M::GROUP).await.unwrap()
}

/// Long enough for a new list to be made, and then shown.
pub async fn catch_up<M>(autoscaler: &Autoscaler<M>) {
    sleep(Duration::from_secs(20)).await;
    autoscaler.refresh().await.unwrap();
}

for_both!(
    managed_groups: gce_provider::ManagedGroups,
    single_instances: gce_provider::Instances;
    slow_creates_do_not_hold_up_an_increase,
    a_lost_reply_makes_one_machine,
    a_refused_wait_makes_one_machine,
    a_failed_delete_is_retried_and_stays_listed,
    a_failed_list_never_reads_as_no_machines,
    a_rotated_token_needs_no_restart,
    foreign_machines_cannot_be_deleted,
    a_decrease_after_a_partial_stock_out_spares_what_runs,
    a_stopped_machine_still_counts,
);

async fn slow_creates_do_not_hold_up_an_increase<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    sandbox.set(Setting::new("boot-time").value(30));
    // This is the paused clock, which the machine's load does not move.
    let asked = Instant::now();
    autoscaler.increase(M::GROUP, 25).await.unwrap();
    assert!(asked.elapsed() < Duration::from_secs(1));
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 25);

    let made = autoscaler.settle(M::GROUP).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(ids(&made), sandbox.launched());
    assert_eq!((made.len(), sandbox.sim.inventory().created), (25, 25));
}

async fn a_lost_reply_makes_one_machine<M: Mode>() {
    // One loss is repaired by the `requestId`. Three use up a request's retries, and reach the kit.
    for losses in [1, 3] {
        for lag in [0.0, LIST_LAG / 2.0, LIST_LAG] {
            let (sandbox, autoscaler) = setup::<M>().await;
            sandbox.set(Setting::new("stale-list").value(lag));
            sandbox.set(Setting::new("stale-get").value(lag));
            sandbox.set(Setting::new("lost-reply").route(M::CREATE).times(losses));
            let made = grow(&autoscaler, 1).await;
            catch_up(&autoscaler).await;
            assert!(!sandbox.sim.is_on("lost-reply"));
            assert_eq!(
                sandbox.sim.inventory().created,
                1,
                "{losses} lost, lag {lag}"
            );
            assert_eq!(ids(&made), sandbox.launched());
        }
    }
}

async fn a_refused_wait_makes_one_machine<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    sandbox.set(Setting::new("forbidden").route("zoneOperations.wait"));
    let made = grow(&autoscaler, 1).await;
    catch_up(&autoscaler).await;
    assert_eq!(ids(&made), sandbox.launched());
    assert_eq!(sandbox.sim.inventory().created, 1);
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}

async fn a_failed_delete_is_retried_and_stays_listed<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    let made = grow(&autoscaler, 2).await;
    sandbox.set(Setting::new("failed-delete"));
    autoscaler.delete(M::GROUP, &made[..1]).await.unwrap();
    catch_up(&autoscaler).await;
    let listed = autoscaler.instances(M::GROUP).await.unwrap();
    assert_eq!((ids(&listed), sandbox.launched()), (ids(&made), ids(&made)));

    sandbox.sim.clear_all();
    let left = autoscaler.settle(M::GROUP).await.unwrap();
    assert_eq!(
        (ids(&left), sandbox.launched()),
        (ids(&made[1..]), ids(&made[1..]))
    );
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}

async fn a_failed_list_never_reads_as_no_machines<M: Mode>() {
    let sandbox = sandbox().await;
    let config = sample_config::<M>(&sandbox) + "maxStaleness: 15s\n";
    let autoscaler = M::start(&config).await.unwrap();
    let made = grow(&autoscaler, 3).await;
    for (fault, stops_all) in [
        // One managed group's members are only a part of the list.
        (
            Setting::new("failed-page").route(M::LIST),
            !M::NATIVE_GROUPS,
        ),
        (Setting::new("revoked-token"), true),
        (Setting::new("outage"), true),
        (Setting::new("outage").value("hang-up"), true),
        (Setting::new("zone-down"), true),
    ] {
        sandbox.set(Setting::new("paginated"));
        sandbox.set(Setting::new("page-size").value(2));
        sandbox.set(fault.clone());
        sleep(Duration::from_secs(20)).await;
        assert_eq!(autoscaler.refresh().await.is_err(), stops_all, "{fault:?}");
        assert_eq!(autoscaler.instances(M::GROUP).await.unwrap(), made);
        assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 3);
        assert_eq!(M::start(&config).await.is_err(), stops_all, "{fault:?}");

        sandbox.sim.clear_all();
        catch_up(&autoscaler).await;
    }
    assert_eq!(sandbox.launched(), ids(&made));
}

async fn a_rotated_token_needs_no_restart<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    sandbox.write("token", &sandbox.sim.rotate_token().unwrap());
    assert_eq!(ids(&grow(&autoscaler, 1).await), sandbox.launched());
    assert_eq!(sandbox.sim.inventory().created, 1);
}

async fn foreign_machines_cannot_be_deleted<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    let twin = Plant::new(1)
        .label("scalewright-cluster", "other")
        .label("scalewright-owner", "cluster-autoscaler")
        .label("scalewright-group", M::GROUP);
    sandbox.sim.plant(twin).unwrap();
    let foreign = sandbox.sim.inventory().machines;
    let mut own = grow(&autoscaler, 1).await;
    assert_eq!((own.len(), foreign.len()), (1, 5));

    for machine in foreign {
        assert_eq!(
            autoscaler.group_of(&machine.provider_id).await.unwrap(),
            None
        );
        own[0].id = machine.provider_id;
        assert!(autoscaler.delete(M::GROUP, &own).await.is_err());
    }
    assert!(autoscaler.increase("other-batch", 1).await.is_err());
    catch_up(&autoscaler).await;
    assert_foreign_machines_untouched(&sandbox);
}

async fn a_decrease_after_a_partial_stock_out_spares_what_runs<M: Mode>() {
    for (refusal, code) in [("sold-out", "OUT_OF_STOCK"), ("quota", "QUOTA_EXCEEDED")] {
        let (sandbox, autoscaler) = setup::<M>().await;
        let running = ids(&grow(&autoscaler, 2).await);
        sandbox.set(Setting::new(refusal));
        let mut failed = grow(&autoscaler, 2).await;
        failed.retain(|instance| instance.state == InstanceState::Failed);
        let errors: Vec<_> = failed
            .iter()
            .map(|f| (&*f.error_code, f.error_class))
            .collect();
        assert_eq!(errors, [(code, 1); 2]);

        assert!(autoscaler.decrease(M::GROUP, -3).await.is_err());
        autoscaler.decrease(M::GROUP, -2).await.unwrap();
        sandbox.sim.clear_all();
        catch_up(&autoscaler).await;
        assert_eq!(ids(&autoscaler.instances(M::GROUP).await.unwrap()), running);
        assert_eq!(sandbox.launched(), running);
        assert_foreign_machines_untouched(&sandbox);
    }
}

async fn a_stopped_machine_still_counts<M: Mode>() {
    let (sandbox, autoscaler) = setup::<M>().await;
    let made = grow(&autoscaler, 1).await;
    sandbox.sim.power_off(&made[0].id).unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(
        ids(&autoscaler.instances(M::GROUP).await.unwrap()),
        ids(&made)
    );
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}
