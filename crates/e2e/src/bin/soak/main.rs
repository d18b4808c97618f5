//! The soak: a provider's real program under faults, kills and overlapping calls.
//!
//! `run` follows the plan. `setup` prepares the cloud, `program` runs one process of the provider,
//! and `replicas` replaces one with the next. `autoscaler` and `karpenter` call them, `kubelets`
//! plays the Nodes and pods, and `leases` watches who may write.

mod autoscaler;
mod callers;
mod connection;
mod fault;
mod karpenter;
mod kubelets;
mod leases;
mod program;
mod proxy;
mod replicas;
mod report;
mod run;
mod setup;

use std::{
    env,
    process::{Command, ExitCode},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Parser;
use scalewright_e2e::{soak::Mode, workspace};

/// Runs the providers against their simulators under faults and kills, and judges by the inventory.
#[derive(Parser)]
#[command(bin_name = "cargo xtask soak")]
struct Flags {
    /// Decides the order of calls, faults and kills [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many calls each provider gets
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    operations: u32,
    /// How often each provider is killed [default: once in 500 calls]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    kills: Option<u32>,
    /// The providers to run, side by side [default: all]
    #[arg(long, value_delimiter = ',')]
    cloud: Vec<Mode>,
    /// The provider's `listLag`. The cloud lags by up to 200ms
    #[arg(long, value_name = "DURATION", default_value = "300ms", value_parser = humantime::parse_duration)]
    list_lag: Duration,
}

/// One run's settings.
#[derive(Clone, Copy, Debug)]
pub struct Soak {
    /// The provider.
    pub mode: Mode,
    /// Decides the plan, together with the mode and the two counts.
    pub seed: u64,
    /// How many calls the provider gets.
    pub operations: usize,
    /// How often it is killed.
    pub kills: usize,
    /// Its `listLag`.
    pub list_lag: Duration,
}

fn main() -> Result<ExitCode> {
    let mut flags = Flags::parse();
    if flags.cloud.is_empty() {
        flags.cloud = Mode::ALL.into();
    }
    let seed = flags.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let soak = |mode: &Mode| Soak {
        mode: *mode,
        seed,
        operations: flags.operations as usize,
        kills: flags.kills.unwrap_or(flags.operations / 500) as usize,
        list_lag: flags.list_lag,
    };
    match Vec::from_iter(flags.cloud.iter().map(soak)).as_slice() {
        [soak] => Ok(run_one(soak)),
        soaks => run_side_by_side(soaks),
    }
}

/// A run mostly waits. Each gets a process of its own, so that none holds up another's cloud.
fn run_side_by_side(soaks: &[Soak]) -> Result<ExitCode> {
    let (driver, mut runs) = (env::current_exe()?, Vec::new());
    for soak in soaks {
        runs.push(Command::new(&driver).args(flags(soak).split(' ')).spawn()?);
    }
    let mut outcome = ExitCode::SUCCESS;
    for mut run in runs {
        if !run.wait()?.success() {
            outcome = ExitCode::FAILURE;
        }
    }
    Ok(outcome)
}

// One thread, so that the cloud has served a killed process's last requests before the next starts.
#[tokio::main(flavor = "current_thread")]
async fn run_one(soak: &Soak) -> ExitCode {
    let again = format!("cargo xtask soak {}", flags(soak));
    eprintln!("Running {again}");
    match run(soak).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}\nTo follow the same plan again: {again}");
            ExitCode::FAILURE
        }
    }
}

async fn run(soak: &Soak) -> Result<()> {
    let executable = workspace::program(&format!("{}-provider", soak.mode.cloud()));
    let programs = workspace::installer().pinned_control_plane().await?;
    let folder = tempfile::Builder::new().prefix("soak-").tempdir()?;
    let verdict = soak
        .run(&executable, &programs, folder.path())
        .await
        .and_then(|report| {
            println!("{report}");
            report.verdict()
        });
    verdict.with_context(|| format!("see {}", folder.keep().display()))
}

fn flags(soak: &Soak) -> String {
    let Soak {
        mode,
        seed,
        operations,
        kills,
        list_lag,
    } = soak;
    format!(
        "--cloud {mode} --seed {seed} --operations {operations} --kills {kills} --list-lag {}ms",
        list_lag.as_millis()
    )
}
