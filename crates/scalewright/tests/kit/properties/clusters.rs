//! Two processes in one cluster, and a third in another cluster of the same name, over one cloud.
//! API servers go out of reach, credentials are swapped, and pods return to drained Nodes.

use std::{
    collections::{BTreeSet, HashSet},
    time::Duration,
};

use proptest::prelude::*;
use scalewright::testing::{Autoscaler, Cluster, Karpenter};
use tokio::time::{sleep, timeout};

use super::{
    DELAY, LAG, play,
    providers::{MAX, Provider, Record, config},
};
use crate::{
    clouds::{Farm, FaultSchedule, Pools},
    support::wait,
};

const HOME: &str = "uid-home";
const COPY: &str = "uid-copy";
/// The process in the other cluster.
const STRANGER: usize = 2;

/// The first number is the process.
#[derive(Clone, Debug)]
enum Step {
    Wait(u64),
    Poll(usize),
    Launch(usize, u8, i32),
    /// Of any machine in the cloud. The flag says whether its Node is drained first.
    Delete(usize, usize, bool),
    PodsReturn,
    Restart(usize),
    Reachable(usize, bool),
    RightAccount(usize, bool),
}

fn step() -> impl Strategy<Value = Step> {
    let (process, mostly) = (|| 0..3usize, || prop::bool::weighted(0.6));
    prop_oneof![
        6 => (1..60u64).prop_map(Step::Wait),
        6 => process().prop_map(Step::Poll),
        8 => (process(), 0..12u8, 1..5).prop_map(|(at, claim, count)| Step::Launch(at, claim, count)),
        6 => (process(), 0..10usize, mostly()).prop_map(|(at, pick, drain)| Step::Delete(at, pick, drain)),
        3 => Just(Step::PodsReturn),
        2 => process().prop_map(Step::Restart),
        2 => (process(), mostly()).prop_map(|(at, yes)| Step::Reachable(at, yes)),
        2 => (process(), mostly()).prop_map(|(at, yes)| Step::RightAccount(at, yes)),
    ]
}

fn run() -> impl Strategy<Value = (u64, f64, Vec<Step>)> {
    let storm = prop::sample::select(&[0.0, 0.1, 0.3][..]);
    (
        any::<u64>().no_shrink(),
        storm,
        prop::collection::vec(step(), 1..80),
    )
}

/// Each run has three processes, which renew their Leases all the time.
fn fewer_cases() -> ProptestConfig {
    let mut config = super::config();
    config.cases = config.cases.div_ceil(4);
    config
}

proptest! {
    #![proptest_config(fewer_cases())]

    #[test]
    fn the_cluster_s_invariants_hold_for_machines((seed, storm, steps) in run()) {
        play(seed, check::<Autoscaler<Farm>>(storm, &steps));
    }

    #[test]
    fn the_cluster_s_invariants_hold_for_node_groups((seed, storm, steps) in run()) {
        play(seed, check::<Autoscaler<Pools>>(storm, &steps));
    }

    #[test]
    fn the_cluster_s_invariants_hold_for_karpenter((seed, storm, steps) in run()) {
        play(seed, check::<Karpenter<Farm>>(storm, &steps));
    }
}

struct Game<P> {
    processes: Vec<P>,
    /// Each process's own route to its API server.
    clusters: [Cluster; 3],
    /// Machines that have had a Node.
    joined: HashSet<String>,
    /// Machines that must not die: they have pods, or only another cluster has asked.
    protected: HashSet<String>,
}

async fn check<P: Provider>(storm: f64, steps: &[Step]) {
    let home = Cluster::new(HOME);
    let clusters = [home.clone(), home, Cluster::new(COPY)];
    let mut processes = vec![P::start(&clusters[0]).await];
    for cluster in &clusters[1..] {
        processes.push(processes[0].another(cluster).await.unwrap());
    }
    // The account is pinned by the first call that reaches the cloud.
    for process in &processes {
        process.poll().await;
    }
    wait(5).await;
    processes[0].set_weather(FaultSchedule {
        delay: DELAY,
        lag: LAG,
        storm,
        stormy: true,
        ..FaultSchedule::default()
    });
    let mut game = Game {
        processes,
        clusters,
        joined: HashSet::new(),
        protected: HashSet::new(),
    };
    for step in steps {
        // A caller that gives up leaves its work running beside the next step.
        let patience = match step {
            Step::Restart(_) => Duration::MAX,
            _ => Duration::from_secs(70),
        };
        let _ = timeout(patience, game.take(step)).await;
        game.audit();
    }
    game.finish().await;
}

fn is_home(machine: &Record) -> bool {
    machine.cluster_uid.as_deref() != Some(COPY)
}

impl<P: Provider> Game<P> {
    fn records(&self) -> Vec<Record> {
        self.processes[0].records()
    }

    fn cluster_of(&self, machine: &Record) -> &Cluster {
        &self.clusters[if is_home(machine) { 0 } else { STRANGER }]
    }

    async fn take(&mut self, step: &Step) {
        match *step {
            Step::Wait(seconds) => wait(seconds).await,
            Step::Poll(at) => drop(self.processes[at].poll().await),
            Step::Launch(STRANGER, ..) if !P::HAS_MARKS => {}
            Step::Launch(at, claim, count) => {
                let name = format!("claim-{claim}");
                self.processes[at].launch(&name, count).await;
            }
            Step::Delete(at, pick, drain) => {
                let machines = self.records();
                let Some(machine) = machines.get(pick % machines.len().max(1)) else {
                    return;
                };
                if drain {
                    let cluster = self.cluster_of(machine);
                    cluster.set_deletion_taint(&machine.name, true);
                    cluster.set_pod(&machine.name, None);
                    // A delete that was accepted earlier may now go through, too.
                    self.protected.remove(&machine.id);
                }
                self.processes[at].delete(machine).await;
            }
            Step::PodsReturn => {
                for machine in self.records() {
                    let cluster = self.cluster_of(&machine);
                    cluster.set_deletion_taint(&machine.name, false);
                    cluster.set_pod(&machine.name, Some("default/db"));
                }
                let returned = self.joined.clone();
                // A request that is already on its way cannot be called back.
                sleep(DELAY).await;
                let alive = self.records().into_iter().map(|machine| machine.id);
                (self.protected).extend(alive.filter(|id| returned.contains(id)));
            }
            Step::Restart(at) => {
                self.clusters[at].set_reachable(true);
                self.processes[at].set_config(&config("ours"));
                while !self.processes[at].restart().await {}
            }
            Step::Reachable(at, yes) => self.clusters[at].set_reachable(yes),
            Step::RightAccount(at, yes) => {
                self.processes[at].set_config(&config(if yes { "ours" } else { "other" }));
                wait(1).await;
                self.processes[at].poll().await;
            }
        }
    }

    fn audit(&mut self) {
        let machines = self.records();
        let alive: HashSet<_> = machines.iter().map(|it| it.id.clone()).collect();
        let lost = Vec::from_iter(self.protected.difference(&alive));
        assert!(lost.is_empty(), "{lost:?} died under running pods");
        let at_home = machines.iter().filter(|it| is_home(it)).count();
        assert!(at_home <= MAX, "{at_home} machines");
        assert!(machines.len() - at_home <= MAX, "too many in the copy");
        let names: HashSet<_> = machines.iter().map(|machine| &machine.name).collect();
        assert_eq!(names.len(), machines.len(), "one launch made two machines");
        assert_eq!(self.processes[0].writes_in_other_account(), 0);

        // New machines join, and get pods.
        for machine in machines {
            if self.joined.insert(machine.id.clone()) {
                let cluster = self.cluster_of(&machine);
                cluster.join(&machine.name, &machine.id);
                cluster.set_pod(&machine.name, Some("default/web"));
                self.protected.insert(machine.id);
            }
        }
    }

    /// Once all is well, each cluster has one writer, which knows exactly its cluster's machines.
    async fn finish(mut self) {
        self.processes[0].set_weather(FaultSchedule::default());
        for (process, cluster) in self.processes.iter().zip(&self.clusters) {
            cluster.set_reachable(true);
            process.set_config(&config("ours"));
        }
        let mut views = Vec::new();
        for _ in 0..40 {
            wait(15).await;
            views.clear();
            for process in &self.processes {
                views.push(process.poll().await.map(BTreeSet::from_iter));
            }
            self.audit();
        }
        let ids = |home: bool| {
            let machines = self.records().into_iter();
            let machines = machines.filter(|it| is_home(it) == home || !P::HAS_MARKS);
            BTreeSet::from_iter(machines.map(|machine| machine.id))
        };
        assert_eq!(views.pop().unwrap(), Some(ids(false)));
        assert_eq!(Vec::from_iter(views.into_iter().flatten()), [ids(true)]);
    }
}
