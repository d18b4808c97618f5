//! One run: follow the plan, calm the cloud, delete everything, and judge.

use std::{cell::RefCell, fs, path::Path, rc::Rc, time::Duration};

use anyhow::{Result, ensure};
use fastrand::Rng;
use scalewright_sim::{Actor, Simulator, State};
use tokio::{
    task::{JoinSet, LocalSet},
    time::{Instant, MissedTickBehavior, interval, sleep},
};

use super::{
    Report, Soak,
    autoscaler::Group,
    callers::Callers,
    karpenter::Pool,
    line::{Line, Shared, pick},
    plan::{self, Step},
    program::{Process, Program},
    stage, weather,
};

/// Unpaced, the callers would use up the plan before any machine had booted.
const PACE: Duration = Duration::from_millis(3);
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
    /// Runs it, keeping the provider's configuration and log, and the inventory, in `folder`.
    ///
    /// # Errors
    ///
    /// Fails when there is nothing to judge: the provider does not start, or it crashes.
    pub async fn run(&self, executable: &Path, folder: &Path) -> Result<Report> {
        let local = LocalSet::new();
        local.run_until(self.run_here(executable, folder)).await
    }

    async fn run_here(&self, executable: &Path, folder: &Path) -> Result<Report> {
        let (mode, began) = (self.mode, Instant::now());
        let sim = Simulator::start(mode.cloud()).await?;
        weather::calm_all(&sim, mode.cloud())?;
        let config = stage::config(mode, &sim, folder, self.list_lag)?;
        let program = Program::install(executable, folder, &config)?;
        let pool = |class| Pool::new(class, stage::instance_types(mode));
        let callers = Rc::new(Callers {
            groups: stage::groups(mode).map(Group::new),
            pools: stage::classes(mode, &sim)?.map(pool),
        });
        let shared = Rc::new(Shared {
            foreign: stage::plant_foreign_machines(mode, &sim)?,
            sim,
            record: RefCell::default(),
            calls: RefCell::default(),
        });
        let steps = plan::plan(mode, self.seed, self.operations, self.kills);
        let digest = plan::digest(&steps);

        let (mut process, line) = follow(steps, &program, &callers, &shared).await?;
        let calls = shared.calls.take();
        weather::calm_all(&shared.sim, mode.cloud())?;
        let emptied = clear_up(&callers, &line, &mut process).await?;
        process.kill().await?;
        program.check_for_panics()?;

        let inventory = shared.sim.inventory();
        let json = serde_json::to_vec_pretty(&inventory)?;
        fs::write(folder.join("inventory.json"), json)?;
        let findings = shared.record.borrow().judge(&inventory);
        ensure!(
            emptied || !findings.is_empty(),
            "the provider goes on showing machines that are gone, or failing calls"
        );
        Ok(Report {
            soak: *self,
            digest,
            calls,
            counters: shared.sim.counters(),
            inventory,
            findings,
            took: began.elapsed(),
        })
    }
}

async fn start(program: &Program, shared: &Rc<Shared>) -> Result<(Process, Line)> {
    let (process, channel) = program.start().await?;
    let shared = shared.clone();
    let line = Line { channel, shared };
    line.note(|record, now| record.started(now));
    Ok((process, line))
}

async fn follow(
    steps: Vec<Step>,
    program: &Program,
    callers: &Rc<Callers>,
    shared: &Rc<Shared>,
) -> Result<(Process, Line)> {
    let (mut process, mut line) = start(program, shared).await?;
    let (mut calls, mut pace) = (JoinSet::new(), interval(PACE));
    pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (total, mut last_progress) = (steps.len(), Instant::now());
    for (done, step) in steps.into_iter().enumerate() {
        if last_progress.elapsed() > PROGRESS_INTERVAL {
            eprintln!("{}% of the plan is done", done * 100 / total);
            last_progress = Instant::now();
        }
        match step {
            Step::Call(operation, seed) => {
                pace.tick().await;
                process.check_alive()?;
                while let Some(ended) = calls.try_join_next() {
                    ended?;
                }
                wait_for_calls(&mut calls, MOST_CALLS_UNDER_WAY - 1).await?;
                let (callers, line, mut rng) =
                    (callers.clone(), line.clone(), Rng::with_seed(seed));
                calls.spawn_local(async move { callers.perform(&line, operation, &mut rng).await });
            }
            Step::Accident(seed) => accident(&shared.sim, &mut Rng::with_seed(seed)),
            Step::On(setting) => shared.sim.set(setting)?,
            Step::Off(switch) => weather::calm(&shared.sim, switch)?,
            Step::Kill => {
                process.kill().await?;
                wait_for_calls(&mut calls, 0).await?;
                (process, line) = start(program, shared).await?;
            }
        }
    }
    wait_for_calls(&mut calls, 0).await?;
    Ok((process, line))
}

async fn wait_for_calls(calls: &mut JoinSet<()>, most_left: usize) -> Result<()> {
    while calls.len() > most_left {
        calls.join_next().await.transpose()?;
    }
    Ok(())
}

fn accident(sim: &Simulator, rng: &mut Rng) {
    let inventory = sim.inventory();
    let running = inventory.launched().filter(|it| it.state == State::Running);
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
async fn clear_up(callers: &Callers, line: &Line, process: &mut Process) -> Result<bool> {
    let cloud_is_empty = || {
        let machines = line.shared.sim.inventory().machines;
        machines.iter().all(|it| it.created_by == Actor::Outside)
    };
    let (began, mut last_busy) = (Instant::now(), Instant::now());
    while began.elapsed() < LONGEST_CLEARING {
        process.check_alive()?;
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
