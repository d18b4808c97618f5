//! One run: follow the plan, calm the cloud, delete everything, and judge.

use std::{cell::RefCell, fs, path::Path, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use scalewright_lab::{Cluster, ControlPlane};
use scalewright_sim::{Actor, Simulator, State};
use tokio::{
    task::{JoinSet, LocalSet},
    time::{Instant, Interval, MissedTickBehavior, interval, sleep},
};

use super::{
    Mode, Record, Report, Soak,
    autoscaler::Group,
    callers::Callers,
    crew::Crew,
    fault::{Fault, Toll},
    karpenter::Pool,
    kubelets::Kubelets,
    leases::Leases,
    line::{Shared, pick},
    plan::{self, Step},
    program::Program,
    stage::{self, Access},
    weather,
};

/// Unpaced, the callers would use up the plan before any machine had booted.
const PACE: Duration = Duration::from_millis(3);
/// So that the calls go on until the Leases have expired, and a little after.
const PACE_IN_A_PARTITION: Duration = Duration::from_millis(50);
const MOST_CALLS_UNDER_WAY: usize = 128;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(60);
const CLEARING_PAUSE: Duration = Duration::from_millis(200);
/// For a create that is still on its way to show.
const SHORTEST_QUIET: Duration = Duration::from_secs(3);
/// A machine that the provider has not shown for this long, it will never show.
const LONGEST_QUIET: Duration = Duration::from_secs(30);
/// Well past the kit's longest backoff.
const LONGEST_CLEARING: Duration = Duration::from_secs(300);

impl Soak {
    /// Runs it, keeping the provider's configurations and logs, and the inventory, in `folder`.
    ///
    /// # Errors
    ///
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
        let (shared, callers) = self.set_stage(&cluster).await?;
        let leases = Leases::new(cluster.client());
        let program = Program::install(self, executable, &cluster, folder)?;
        let crew = Crew::start(program, &leases, &shared);
        let run = async {
            self.run_with(crew.await?, &callers, &shared, folder, began)
                .await
        };
        let local = LocalSet::new();
        tokio::select! {
            report = local.run_until(run) => report,
            Err(error) = shared.kubelets.run(&shared) => Err(error.context("playing the Nodes")),
            Err(error) = leases.watch(&shared) => Err(error.context("watching the Leases")),
        }
    }

    async fn set_stage(&self, cluster: &Cluster) -> Result<(Rc<Shared>, Rc<Callers>)> {
        let mode = self.mode;
        let system = Api::<Namespace>::all(cluster.client());
        let uid = system.get("kube-system").await?.metadata.uid;
        let uid = uid.context("kube-system has no UID")?;
        let sim = Simulator::start(mode.cloud()).await?;
        weather::calm_all(&sim, mode.cloud())?;
        let foreign = stage::plant_foreign_machines(mode, &sim, &uid)?;
        let (namesakes, swapped) = (
            stage::plant_namesakes(mode, &sim)?,
            Access::swapped(mode, &sim)?,
        );

        let mut record = Record::default();
        record.forbade(stage::SWAPPED_ACCOUNT);
        for group in stage::groups(mode) {
            record.limited(group, stage::MOST_PER_GROUP.try_into()?);
        }
        for namesake in &namesakes {
            record.is_namesakes(&namesake.provider_id);
        }
        let pool = |class| Pool::new(class, stage::instance_types(mode));
        let callers = Callers {
            groups: stage::groups(mode).map(Group::new),
            pools: stage::classes(mode, &sim, &uid)?.map(pool),
            namesakes,
            swapped_secret: (mode == Mode::Digitalocean).then(|| stage::secret(&swapped.token)),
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
        mut crew: Crew<'_>,
        callers: &Rc<Callers>,
        shared: &Shared,
        folder: &Path,
        began: Instant,
    ) -> Result<Report> {
        let steps = plan::plan(self.mode, self.seed, self.operations, self.kills);
        let digest = plan::digest(&steps);
        introduce(callers, &mut crew).await?;
        shared.calls.take();
        let expected = Fault::expected(self.mode, &steps).map(|fault| (fault, Toll::default()));
        shared.faults.replace(expected.collect());

        follow(steps, &mut crew, callers, &shared.sim).await?;
        let (calls, faults) = (shared.calls.take(), shared.faults.take());
        weather::calm_all(&shared.sim, self.mode.cloud())?;
        shared.kubelets.calm();
        let emptied = clear_up(callers, &mut crew).await?;
        crew.dismiss().await?;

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
async fn introduce(callers: &Callers, crew: &mut Crew<'_>) -> Result<()> {
    let began = Instant::now();
    for pool in &callers.pools {
        while !pool.has_account() {
            ensure!(began.elapsed() < LONGEST_QUIET, "a class is never ready");
            crew.check_alive()?;
            pool.validate(&crew.line()).await;
            sleep(PACE).await;
        }
    }
    Ok(())
}

async fn follow(
    steps: Vec<Step>,
    crew: &mut Crew<'_>,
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
                crew.check_alive()?;
                while let Some(ended) = calls.try_join_next() {
                    ended?;
                }
                wait_for_calls(&mut calls, MOST_CALLS_UNDER_WAY - 1).await?;
                let (callers, mut rng) = (callers.clone(), Rng::with_seed(seed));
                let line = crew.some_line(&mut rng);
                calls.spawn_local(async move { callers.perform(&line, operation, &mut rng).await });
            }
            Step::Accident(seed) => accident(sim, &mut Rng::with_seed(seed)),
            Step::On(setting) => sim.set(setting)?,
            Step::Off(switch) => weather::calm(sim, switch)?,
            Step::Swap(is_on) => crew.swap(is_on)?,
            Step::Cut(is_on) => crew.cut(is_on),
            Step::Standby => crew.add_standby().await?,
            Step::Partition => {
                crew.partition();
                pace = pacer(PACE_IN_A_PARTITION);
            }
            Step::Handover => {
                crew.hand_over().await?;
                pace = pacer(PACE);
            }
            Step::Kill(ending) => {
                crew.kill().await?;
                wait_for_calls(&mut calls, 0).await?;
                crew.replace(ending).await?;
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

fn accident(sim: &Simulator, rng: &mut Rng) {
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
async fn clear_up(callers: &Callers, crew: &mut Crew<'_>) -> Result<bool> {
    let line = &crew.line();
    let cloud_is_empty = || {
        let machines = line.shared.sim.existing();
        machines.iter().all(|it| it.created_by == Actor::Outside)
    };
    let (began, mut last_busy) = (Instant::now(), Instant::now());
    while began.elapsed() < LONGEST_CLEARING {
        crew.check_alive()?;
        if !callers.empty(line).await {
            last_busy = Instant::now();
        }
        let quiet = last_busy.elapsed();
        if quiet > LONGEST_QUIET || (quiet > SHORTEST_QUIET && cloud_is_empty()) {
            return Ok(true);
        }
        sleep(CLEARING_PAUSE).await;
    }
    Ok(false)
}
