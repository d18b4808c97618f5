//! Compute Engine: the set-up, and what must hold for both of its traits.

use std::{collections::BTreeSet, time::Duration};

use gce_provider::{Instances, ManagedGroups};
use scalewright::testing::{Autoscaler, Instance, InstanceState};
use scalewright_sim::{Actor, Cloud, Plant, Setting, Simulator};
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
    const CONFIG: &str = include_str!("../../../../reference-providers/gce/config.yaml");
    const NATIVE_GROUPS: bool = true;
    const GROUP: &str = "demo-web";
    const CREATE: &str = "instanceGroupManagers.createInstances";
    const LIST: &str = "instanceGroupManagers.listManagedInstances";

    async fn start(config: &str) -> scalewright::Result<Autoscaler<Self>> {
        Autoscaler::node_groups(config).await
    }
}

impl Mode for Instances {
    const CONFIG: &str = include_str!("../../../../reference-providers/gce/config.instances.yaml");
    const NATIVE_GROUPS: bool = false;
    const GROUP: &str = "web";
    const CREATE: &str = "instances.insert";
    const LIST: &str = "instances.list";

    async fn start(config: &str) -> scalewright::Result<Autoscaler<Self>> {
        Autoscaler::machines(config).await
    }
}

pub struct World {
    pub sim: Simulator,
    token: tempfile::NamedTempFile,
}

impl World {
    pub async fn new() -> Self {
        let sim = Simulator::start(Cloud::Gce).await.unwrap();
        let token = tempfile::NamedTempFile::new().unwrap();
        let shipped = include_str!("../../../../reference-providers/gce/sim-token.txt");
        std::fs::write(&token, shipped).unwrap();
        Self { sim, token }
    }

    pub fn config<M: Mode>(&self) -> String {
        let usual_url = "http://127.0.0.1:8092/compute/v1/";
        assert!(M::CONFIG.contains(usual_url), "it must be a simulator's");
        M::CONFIG
            .replace(usual_url, &self.sim.api_url())
            .replace("sim-token.txt", self.token.path().to_str().unwrap())
            // The shorter timeout ends the wait for a machine that never boots.
            + "cloudTimeout: 45s\n"
    }

    pub async fn start<M: Mode>(&self) -> Autoscaler<M> {
        let autoscaler = M::start(&self.config::<M>()).await.unwrap();
        // Until then the kit queues a group's writes, and no call would wait for the cloud.
        sleep(Duration::from_secs_f64(LIST_LAG)).await;
        autoscaler
    }

    pub fn set(&self, setting: Setting) {
        self.sim.set(setting).unwrap();
    }

    pub fn launched(&self) -> BTreeSet<String> {
        let inventory = self.sim.inventory();
        let launched = inventory.launched();
        launched
            .map(|machine| machine.provider_id.clone())
            .collect()
    }

    pub fn assert_strangers_untouched(&self) {
        let inventory = self.sim.inventory();
        for machine in inventory.machines.iter().chain(&inventory.deleted) {
            let is_foreign = machine.created_by == Actor::Outside;
            assert!(!is_foreign || machine.writes == 0, "{machine:?}");
        }
        assert_eq!(inventory.targets["other-batch"], 2);
        let counters = self.sim.counters();
        assert_eq!(counters.by_route["instanceGroupManagers.resize"], 0);
        assert_eq!(counters.by_route["unknown"], 0);
    }
}

pub async fn setup<M: Mode>() -> (World, Autoscaler<M>) {
    let world = World::new().await;
    let autoscaler = world.start().await;
    (world, autoscaler)
}

pub fn ids(instances: &[Instance]) -> BTreeSet<String> {
    instances
        .iter()
        .map(|instance| instance.id.clone())
        .collect()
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

macro_rules! for_both_traits {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(start_paused = true)]
            async fn managed_groups() {
                super::$test::<gce_provider::ManagedGroups>().await;
            }

            #[tokio::test(start_paused = true)]
            async fn single_instances() {
                super::$test::<gce_provider::Instances>().await;
            }
        }
    )*};
}
pub(crate) use for_both_traits;

for_both_traits!(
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
    let (world, autoscaler) = setup::<M>().await;
    world.set(Setting::new("boot-time").value(30));
    // This is the paused clock, which the machine's load does not move.
    let asked = Instant::now();
    autoscaler.increase(M::GROUP, 25).await.unwrap();
    assert!(asked.elapsed() < Duration::from_secs(1));
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 25);

    let made = autoscaler.settle(M::GROUP).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(ids(&made), world.launched());
    assert_eq!((made.len(), world.sim.inventory().created), (25, 25));
}

async fn a_lost_reply_makes_one_machine<M: Mode>() {
    // One loss is mended by the `requestId`. Three use up a request's retries, and reach the kit.
    for losses in [1, 3] {
        for lag in [0.0, LIST_LAG / 2.0, LIST_LAG] {
            let world = World::new().await;
            let autoscaler = world.start::<M>().await;
            world.set(Setting::new("stale-list").value(lag));
            world.set(Setting::new("stale-get").value(lag));
            world.set(Setting::new("lost-reply").route(M::CREATE).times(losses));
            let made = grow(&autoscaler, 1).await;
            catch_up(&autoscaler).await;
            assert!(!world.sim.is_on("lost-reply"));
            assert_eq!(world.sim.inventory().created, 1, "{losses} lost, lag {lag}");
            assert_eq!(ids(&made), world.launched());
        }
    }
}

async fn a_refused_wait_makes_one_machine<M: Mode>() {
    let (world, autoscaler) = setup::<M>().await;
    world.set(Setting::new("forbidden").route("zoneOperations.wait"));
    let made = grow(&autoscaler, 1).await;
    catch_up(&autoscaler).await;
    assert_eq!(ids(&made), world.launched());
    assert_eq!(world.sim.inventory().created, 1);
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}

async fn a_failed_delete_is_retried_and_stays_listed<M: Mode>() {
    let (world, autoscaler) = setup::<M>().await;
    let made = grow(&autoscaler, 2).await;
    world.set(Setting::new("failed-delete"));
    autoscaler.delete(M::GROUP, &made[..1]).await.unwrap();
    catch_up(&autoscaler).await;
    let listed = autoscaler.instances(M::GROUP).await.unwrap();
    assert_eq!((ids(&listed), world.launched()), (ids(&made), ids(&made)));

    world.sim.clear_all();
    let left = autoscaler.settle(M::GROUP).await.unwrap();
    assert_eq!(
        (ids(&left), world.launched()),
        (ids(&made[1..]), ids(&made[1..]))
    );
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}

async fn a_failed_list_never_reads_as_no_machines<M: Mode>() {
    let world = World::new().await;
    let config = world.config::<M>() + "maxStaleness: 15s\n";
    let autoscaler = M::start(&config).await.unwrap();
    let made = grow(&autoscaler, 3).await;
    for fault in [
        Setting::new("failed-page").route(M::LIST),
        Setting::new("revoked-token"),
        Setting::new("outage"),
        Setting::new("outage").value("hang-up"),
        Setting::new("zone-down"),
    ] {
        world.set(Setting::new("paginated"));
        world.set(Setting::new("page-size").value(2));
        world.set(fault.clone());
        sleep(Duration::from_secs(20)).await;
        assert!(autoscaler.refresh().await.is_err(), "{fault:?}");
        assert_eq!(autoscaler.instances(M::GROUP).await.unwrap(), made);
        assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 3);
        assert!(M::start(&config).await.is_err(), "{fault:?}");

        world.sim.clear_all();
        catch_up(&autoscaler).await;
    }
    assert_eq!(world.launched(), ids(&made));
}

async fn a_rotated_token_needs_no_restart<M: Mode>() {
    let (world, autoscaler) = setup::<M>().await;
    std::fs::write(&world.token, world.sim.rotate_token().unwrap()).unwrap();
    assert_eq!(ids(&grow(&autoscaler, 1).await), world.launched());
    assert_eq!(world.sim.inventory().created, 1);
}

async fn foreign_machines_cannot_be_deleted<M: Mode>() {
    let (world, autoscaler) = setup::<M>().await;
    let twin = Plant::new(1)
        .label("scalewright-cluster", "other")
        .label("scalewright-owner", "cluster-autoscaler")
        .label("scalewright-group", M::GROUP);
    world.sim.plant(twin).unwrap();
    let strangers = world.sim.inventory().machines;
    let mut victim = grow(&autoscaler, 1).await;
    assert_eq!((victim.len(), strangers.len()), (1, 5));

    for stranger in strangers {
        assert_eq!(
            autoscaler.group_of(&stranger.provider_id).await.unwrap(),
            None
        );
        victim[0].id = stranger.provider_id;
        assert!(autoscaler.delete(M::GROUP, &victim).await.is_err());
    }
    assert!(autoscaler.increase("other-batch", 1).await.is_err());
    catch_up(&autoscaler).await;
    world.assert_strangers_untouched();
}

async fn a_decrease_after_a_partial_stock_out_spares_what_runs<M: Mode>() {
    for (refusal, code) in [("sold-out", "OUT_OF_STOCK"), ("quota", "QUOTA_EXCEEDED")] {
        let world = World::new().await;
        let autoscaler = world.start::<M>().await;
        let running = ids(&grow(&autoscaler, 2).await);
        world.set(Setting::new(refusal));
        let mut failed = grow(&autoscaler, 2).await;
        failed.retain(|instance| instance.state == InstanceState::Failed);
        let errors: Vec<_> = failed
            .iter()
            .map(|f| (&*f.error_code, f.error_class))
            .collect();
        assert_eq!(errors, [(code, 1); 2]);

        assert!(autoscaler.decrease(M::GROUP, -3).await.is_err());
        autoscaler.decrease(M::GROUP, -2).await.unwrap();
        world.sim.clear_all();
        catch_up(&autoscaler).await;
        assert_eq!(ids(&autoscaler.instances(M::GROUP).await.unwrap()), running);
        assert_eq!(world.launched(), running);
        world.assert_strangers_untouched();
    }
}

async fn a_stopped_machine_still_counts<M: Mode>() {
    let (world, autoscaler) = setup::<M>().await;
    let made = grow(&autoscaler, 1).await;
    world.sim.power_off(&made[0].id).unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(
        ids(&autoscaler.instances(M::GROUP).await.unwrap()),
        ids(&made)
    );
    assert_eq!(autoscaler.target(M::GROUP).await.unwrap(), 1);
}
