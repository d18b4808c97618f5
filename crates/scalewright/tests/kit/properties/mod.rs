//! Random calls, cloud faults and restarts, with the invariants checked after every step.
//!
//! Runs are seeded and time is paused, so they repeat exactly and nothing sleeps. To search
//! further, set `PROPTEST_RNG_SEED` to any number and `PROPTEST_CASES` to a larger one.

mod clusters;
mod machines;
mod managed;
mod providers;

use std::{collections::HashSet, time::Duration};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use scalewright::testing::{Autoscaler, Instance, InstanceState};
use tokio::time::Instant;

use crate::clouds::FaultSchedule;

const GROUPS: [&str; 2] = ["web", "batch"];
const MAX_SIZE: i32 = 30;
const LAG: Duration = Duration::from_secs(30);
const DELAY: Duration = Duration::from_secs(4);

#[derive(Clone, Debug)]
enum Step {
    Refresh,
    Wait(Duration),
    Increase(&'static str, i32),
    Decrease(&'static str, i32),
    /// Deletes instances that the group has ever listed, as a stale cache would: each number picks
    /// one, counting back from the newest. Each is a call of its own, all at once.
    Delete(&'static str, Vec<usize>),
    /// A delete whose caller hangs up at once.
    AbandonedDelete(&'static str, usize),
    DeleteForeign(&'static str),
    SoldOut(bool),
    /// Someone else adds a machine, or takes one away.
    Outside(bool),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    let group = || prop::sample::select(&GROUPS[..]);
    prop_oneof![
        8 => Just(Step::Refresh),
        4 => (1..3_000u64).prop_map(|ms| Step::Wait(Duration::from_millis(ms))),
        6 => (3..100u64).prop_map(|s| Step::Wait(Duration::from_secs(s))),
        5 => (group(), -1..8).prop_map(|(group, delta)| Step::Increase(group, delta)),
        2 => (group(), -4..1).prop_map(|(group, delta)| Step::Decrease(group, delta)),
        6 => (group(), prop::collection::vec(0..12usize, 1..4)).prop_map(|(group, picks)| Step::Delete(group, picks)),
        1 => (group(), 0..12usize).prop_map(|(group, pick)| Step::AbandonedDelete(group, pick)),
        1 => group().prop_map(Step::DeleteForeign),
        2 => any::<bool>().prop_map(Step::SoldOut),
        1 => any::<bool>().prop_map(Step::Outside),
        1 => Just(Step::Restart),
    ]
}

#[derive(Clone, Debug)]
struct Run {
    seed: u64,
    storm: f64,
    /// With no restarts and no outside changes, the target must match the calls exactly.
    closed: bool,
    /// Reused IDs, or a group that knows only a count.
    awkward: bool,
    /// Lists skip machines. That can double a launch whose reply was lost, but must do no more.
    /// For a cloud's own groups: pending members have names, and writes set an absolute target.
    leaky: bool,
    steps: Vec<Step>,
}

fn run() -> impl Strategy<Value = Run> {
    let storm = prop::sample::select(&[0.0, 0.1, 0.3][..]);
    (
        any::<u64>().no_shrink(),
        storm,
        any::<bool>(),
        any::<bool>(),
        prop::bool::weighted(0.2),
        prop::collection::vec(step(), 1..80),
    )
        .prop_map(|(seed, storm, closed, awkward, leaky, mut steps)| {
            steps.retain(|step| !(closed && matches!(step, Step::Outside(_) | Step::Restart)));
            Run {
                seed,
                storm,
                closed: closed && !leaky,
                awkward,
                leaky,
                steps,
            }
        })
}

fn play(seed: u64, test: impl Future<Output = ()>) {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build();
    runtime.unwrap().block_on(async {
        // Stale reads look back, so there must be a past to look at.
        tokio::time::sleep(LAG).await;
        test.await;
    });
}

impl Run {
    fn faults(&self) -> FaultSchedule {
        FaultSchedule {
            delay: DELAY,
            lag: LAG,
            storm: self.storm,
            stormy: true,
            ..FaultSchedule::default()
        }
    }
}

fn config() -> Config {
    let mut config = Config {
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    if matches!(config.rng_seed, RngSeed::Random) {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn the_invariants_hold_for_machines(run in run()) {
        play(run.seed, machines::check(&run));
    }

    #[test]
    fn the_invariants_hold_for_node_groups(run in run()) {
        play(run.seed, managed::check(&run));
    }
}

/// What the autoscaler is told about one group.
#[derive(Clone, Debug, PartialEq)]
struct View {
    target: i32,
    instances: Vec<Instance>,
}

impl View {
    /// Reads a group, and checks what must hold of every answer.
    async fn of<C>(autoscaler: &Autoscaler<C>, group: &str) -> Self {
        let began = Instant::now();
        let (target, instances) = loop {
            // Workers may run between two calls.
            let instances = autoscaler.instances(group).await.unwrap();
            let target = autoscaler.target(group).await.unwrap();
            if instances == autoscaler.instances(group).await.unwrap() {
                break (target, instances);
            }
        };
        let ids: HashSet<_> = instances.iter().map(|instance| &instance.id).collect();
        assert_eq!(
            ids.len(),
            instances.len(),
            "an id is listed twice: {instances:?}"
        );
        if let Some(Instance { id, .. }) = fastrand::choice(&instances) {
            assert_eq!(
                autoscaler.group_of(id).await.unwrap().as_deref(),
                Some(group),
                "{id}"
            );
        }
        assert_eq!(
            began.elapsed(),
            Duration::ZERO,
            "a read waited for the cloud"
        );
        Self { target, instances }
    }

    fn ids(&self, state: InstanceState) -> HashSet<&str> {
        self.instances
            .iter()
            .filter(|instance| instance.state == state)
            .map(|instance| instance.id.as_str())
            .collect()
    }

    fn counted(&self) -> i32 {
        self.instances
            .iter()
            .filter(|instance| instance.state != InstanceState::Deleting)
            .count() as i32
    }
}

/// Every instance that a group has listed, as the autoscaler's caches may still hold it.
#[derive(Default)]
struct Memory(Vec<Instance>);

impl Memory {
    fn note(&mut self, view: &View) {
        for instance in view
            .instances
            .iter()
            .filter(|instance| instance.state != InstanceState::Deleting)
        {
            if !self.0.contains(instance) {
                self.0.push(instance.clone());
            }
        }
    }

    fn pick(&self, back: usize) -> Option<Instance> {
        self.0.iter().rev().cycle().nth(back).cloned()
    }
}

async fn restart<C>(autoscaler: &mut Autoscaler<C>) {
    while autoscaler.restart().await.is_err() {}
}

/// Calls Refresh, which may fail when it is stale but must never wait.
async fn refresh<C>(autoscaler: &Autoscaler<C>) {
    let began = Instant::now();
    if let Err(status) = autoscaler.refresh().await {
        assert!(status.message().contains("maxStaleness"), "{status}");
    }
    assert_eq!(
        began.elapsed(),
        Duration::ZERO,
        "Refresh waited for the cloud"
    );
}

/// Sends one delete for each instance, all at once. Returns which calls succeeded.
async fn delete_each<C>(autoscaler: &Autoscaler<C>, group: &str, nodes: &[Instance]) -> Vec<bool> {
    let began = Instant::now();
    let calls = nodes
        .iter()
        .map(|node| autoscaler.delete(group, std::slice::from_ref(node)));
    let answers = futures_util::future::join_all(calls).await;
    assert!(
        began.elapsed() < Duration::from_secs(3),
        "a delete outlasted half its deadline"
    );
    answers.iter().map(Result::is_ok).collect()
}

async fn abandon_delete<C>(autoscaler: &Autoscaler<C>, group: &str, node: &Instance) {
    let call = autoscaler.delete(group, std::slice::from_ref(node));
    let _ = tokio::time::timeout(Duration::from_millis(1), call).await;
}
