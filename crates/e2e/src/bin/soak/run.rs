//! One run: follow the plan, end the faults, delete everything, and judge.

use std::{cell::RefCell, fs, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use scalewright_e2e::soak::{
    Mode, Record, fault_schedule,
    plan::{self, Step},
};
use scalewright_lab::{Cluster, ControlPlane};
use scalewright_sim::{Actor, Simulator, State};
use tokio::{
    task::{JoinSet, LocalSet},
    time::{Instant, Interval, MissedTickBehavior, interval, sleep},
};

use crate::{
    Soak,
    autoscaler::Group,
    callers::Callers,
    connection::{Shared, pick},
    fault::{Fault, FaultCounts},
    karpenter::Pool,
    kubelets::Kubelets,
    leases::Leases,
    program::Program,
    replicas::Replicas,
    report::Report,
    setup::{self, Access},
};

/// Unpaced, the callers would use up the plan before any machine had booted.
const PACE: Duration = Duration::from_millis(3);
/// So that the calls go on until the Leases have expired, and a little after.
const PACE_IN_A_PARTITION: Duration = Duration::from_millis(50);
const MOST_CALLS_UNDER_WAY: usize = 128;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(60);
const CLEANUP_PAUSE: Duration = Duration::from_millis(200);
/// For a create that is still on its way to show.
const SHORTEST_QUIET: Duration = Duration::from_secs(3);
/// A machine that the provider has not shown for this long, it will never show.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// Well past the kit's longest backoff.
const LONGEST_CLEANUP: Duration = Duration::from_secs(300);

impl Soak {
    /// Runs it, keeping the provider's configurations and logs, and the inventory, in `folder`.
    /// Fails when there is nothing to judge: the control plane or the provider does not start, or
    /// crashes.
    pub async fn run(
        &self,
        executable: &Path,
        programs: &ControlPlane,
        folder: &Path,
    ) -> Result<Report> {
        let began = Instant::now();
        let cluster = Cluster::start(programs, Some(folder)).await?;
        // They would only compete with the soak, which plays their parts.
        cluster.kill("kube-scheduler");
        cluster.kill("kube-controller-manager");
        let (shared, callers) = self.set_up(&cluster).await?;
        let leases = Leases::new(cluster.client());
        let program = Program::install(self, executable, &cluster, folder)?;
        let replicas = Replicas::start(program, &leases, &shared);
        let run = async {
            self.run_with(replicas.await?, &callers, &shared, folder, began)
                .await
        };
        let local = LocalSet::new();
        tokio::select! {
            report = local.run_until(run) => report,
            Err(error) = shared.kubelets.run(&shared) => Err(error.context("playing the Nodes")),
            Err(error) = leases.watch(&shared) => Err(error.context("watching the Leases")),
        }
    }

    async fn set_up(&self, cluster: &Cluster) -> Result<(Rc<Shared>, Rc<Callers>)> {
        let mode = self.mode;
        let system = Api::<Namespace>::all(cluster.client());
        let uid = system.get("kube-system").await?.metadata.uid;
        let uid = uid.context("kube-system has no UID")?;
        let sim = Simulator::start(mode.cloud()).await?;
        fault_schedule::reset_all(&sim, mode.cloud())?;
        let foreign = setup::plant_foreign_machines(mode, &sim, &uid)?;
        let (second_cluster, swapped) = (
            setup::plant_second_cluster(mode, &sim)?,
            Access::swapped(mode, &sim)?,
        );

        let mut record = Record::default();
        record.forbade(setup::SWAPPED_ACCOUNT);
        for group in setup::groups(mode) {
            record.limited(group, setup::MOST_PER_GROUP.try_into()?);
        }
        for machine in &second_cluster {
            record.is_in_second_cluster(&machine.provider_id);
        }
        let pool = |class| Pool::new(class, setup::instance_types(mode));
        let callers = Callers {
            groups: setup::groups(mode).map(Group::new),
            pools: setup::classes(mode, &sim, &uid)?.map(pool),
            second_cluster,
            swapped_secret: (mode == Mode::Digitalocean).then(|| setup::secret(&swapped.token)),
        };
        let shared = Shared {
            sim,
            foreign,
            swapped,
            kubelets: Kubelets::new(cluster.client()),
            record: RefCell::new(record),
            calls: RefCell::default(),
            faults: RefCell::default(),
        };
        Ok((Rc::new(shared), Rc::new(callers)))
    }

    async fn run_with(
        &self,
        mut replicas: Replicas<'_>,
        callers: &Rc<Callers>,
        shared: &Shared,
        folder: &Path,
        began: Instant,
    ) -> Result<Report> {
        let steps = plan::plan(self.mode, self.seed, self.operations, self.kills);
        let digest = plan::digest(&steps);
        validate_classes(callers, &mut replicas).await?;
        shared.calls.take();
        let expected =
            Fault::expected(self.mode, &steps).map(|fault| (fault, FaultCounts::default()));
        shared.faults.replace(expected.collect());

        follow(steps, &mut replicas, callers, &shared.sim).await?;
        let (calls, faults) = (shared.calls.take(), shared.faults.take());
        fault_schedule::reset_all(&shared.sim, self.mode.cloud())?;
        shared.kubelets.stop_returning_pods();
        let emptied = clean_up(callers, &mut replicas).await?;
        replicas.stop().await?;

        let inventory = shared.sim.inventory();
        let json = serde_json::to_vec_pretty(&inventory)?;
        fs::write(folder.join("inventory.json"), json)?;
        let record = shared.record.borrow();
        let findings = record.judge(&inventory);
        ensure!(
            emptied || !findings.is_empty(),
            "the provider goes on showing machines that are gone, or failing calls"
        );
        Ok(Report {
            soak: *self,
            digest,
            calls,
            faults,
            near_misses: record.near_misses(&inventory),
            counters: shared.sim.counters(),
            inventory,
            findings,
            took: began.elapsed(),
        })
    }
}

/// The provider keeps to the first account that each class reaches, so that must be the right one.
async fn validate_classes(callers: &Callers, replicas: &mut Replicas<'_>) -> Result<()> {
    let began = Instant::now();
    for pool in &callers.pools {
        while !pool.has_account() {
            ensure!(began.elapsed() < LONGEST_QUIET, "a class is never ready");
            replicas.check_alive()?;
            pool.validate(&replicas.connection()).await;
            sleep(PACE).await;
        }
    }
    Ok(())
}

async fn follow(
    steps: Vec<Step>,
    replicas: &mut Replicas<'_>,
    callers: &Rc<Callers>,
    sim: &Simulator,
) -> Result<()> {
    let (mut calls, mut pace) = (JoinSet::new(), pacer(PACE));
    let (total, mut last_progress) = (steps.len(), Instant::now());
    for (done, step) in steps.into_iter().enumerate() {
        if last_progress.elapsed() > PROGRESS_INTERVAL {
            eprintln!("{}% of the plan is done", done * 100 / total);
            last_progress = Instant::now();
        }
        match step {
            Step::Call(operation, seed) => {
                pace.tick().await;
                replicas.check_alive()?;
                while let Some(ended) = calls.try_join_next() {
                    ended?;
                }
                wait_for_calls(&mut calls, MOST_CALLS_UNDER_WAY - 1).await?;
                let (callers, mut rng) = (callers.clone(), Rng::with_seed(seed));
                let connection = replicas.some_connection(&mut rng);
                calls.spawn_local(async move {
                    callers.perform(&connection, operation, &mut rng).await
                });
            }
            Step::OutsideChange(seed) => change_from_outside(sim, &mut Rng::with_seed(seed)),
            Step::On(setting) => sim.set(setting)?,
            Step::Off(switch) => fault_schedule::reset(sim, switch)?,
            Step::Swap(is_on) => replicas.swap(is_on)?,
            Step::Cut(is_on) => replicas.cut(is_on),
            Step::Standby => replicas.add_standby().await?,
            Step::Partition => {
                replicas.partition();
                pace = pacer(PACE_IN_A_PARTITION);
            }
            Step::Handover => {
                replicas.hand_over().await?;
                pace = pacer(PACE);
            }
            Step::Kill(ending) => {
                replicas.kill().await?;
                wait_for_calls(&mut calls, 0).await?;
                replicas.replace(ending).await?;
            }
        }
    }
    wait_for_calls(&mut calls, 0).await
}

fn pacer(pace: Duration) -> Interval {
    let mut pacer = interval(pace);
    pacer.set_missed_tick_behavior(MissedTickBehavior::Delay);
    pacer
}

async fn wait_for_calls(calls: &mut JoinSet<()>, most_left: usize) -> Result<()> {
    while calls.len() > most_left {
        calls.join_next().await.transpose()?;
    }
    Ok(())
}

fn change_from_outside(sim: &Simulator, rng: &mut Rng) {
    let launched = sim
        .existing()
        .into_iter()
        .filter(|it| it.created_by == Actor::Api);
    let running = launched.filter(|it| it.state == State::Running);
    if let Some(machine) = pick(rng, running) {
        // It fails only for a machine that has gone in the meantime.
        let _ = if rng.bool() {
            sim.destroy(&machine.id)
        } else {
            sim.power_off(&machine.id)
        };
    }
}

/// Deletes all that the provider shows, with no restart to jog its memory. Returns whether it
/// came to show nothing.
async fn clean_up(callers: &Callers, replicas: &mut Replicas<'_>) -> Result<bool> {
    let connection = &replicas.connection();
    let cloud_is_empty = || {
        let machines = connection.shared.sim.existing();
        machines.iter().all(|it| it.created_by == Actor::Outside)
    };
    let (began, mut last_busy) = (Instant::now(), Instant::now());
    while began.elapsed() < LONGEST_CLEANUP {
        replicas.check_alive()?;
        if !callers.empty(connection).await {
            last_busy = Instant::now();
        }
        let quiet = last_busy.elapsed();
        if quiet > LONGEST_QUIET || (quiet > SHORTEST_QUIET && cloud_is_empty()) {
            return Ok(true);
        }
        sleep(CLEANUP_PAUSE).await;
    }
    Ok(false)
}
