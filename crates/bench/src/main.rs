//! `cargo xtask bench`: the figures on the book's performance page.
//!
//! [`replay`] is the autoscaler's loop. [`compare`] runs it on servers side by side and [`remote`]
//! on one that is already running. The other parts measure the kit alone.

mod allowance;
mod api_server;
mod catalog;
mod chart;
mod cloud;
mod cluster;
mod compare;
mod cycles;
mod figures;
mod hang;
mod managed_groups;
mod process;
mod remote;
mod replay;
mod scaling;
mod server;
mod spare;
mod watch;

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum, builder::RangedU64ValueParser};

use crate::{
    figures::number,
    remote::Remote,
    server::{LARGEST_GROUP, Program},
};

/// Replays Cluster Autoscaler's loop, and prints what it costs. A wrong answer ends the run.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Flags {
    /// Run only these parts
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    only: Vec<Part>,
    /// The clusters' sizes. `scaling` and `watch` compare the last two, and `hang` takes the last but one
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000", value_parser = up_to(100_000))]
    nodes: Vec<usize>,
    /// How often each figure is measured
    #[arg(long, default_value_t = 11, value_parser = up_to(10_000))]
    rounds: usize,
    /// How often `loop` and `watch` start each server afresh, which gives its memory a spread
    #[arg(long, default_value_t = 3, value_parser = up_to(100))]
    starts: usize,
    /// The types and the groups in `catalog`, which compares that with a tenth of it
    #[arg(long, default_value_t = 5000, value_parser = up_to(5000))]
    types: usize,
    /// Add a server to `loop`. The command must serve $BENCH_LISTEN from the cloud at $BENCH_CLOUD,
    /// and may serve metrics on $BENCH_METRICS
    #[arg(long, value_name = "NAME=COMMAND")]
    server: Vec<Program>,
    /// The machines in one increase or delete of `scaling`
    #[arg(long, default_value_t = 1000, value_parser = up_to(LARGEST_GROUP as u64))]
    batch: usize,
    /// The machines that `cycles` makes and deletes, for each autoscaler
    #[arg(long, default_value_t = 1_000_000, value_parser = up_to(1_000_000_000))]
    cycles: usize,
    /// The clusters' sizes in `allowance`
    #[arg(long, value_delimiter = ',', default_value = "1000,5000", value_parser = up_to(10_000))]
    droplets: Vec<usize>,
    /// The simulated time for which each cluster of `allowance` grows
    #[arg(long, default_value_t = 120, value_parser = up_to(1440))]
    minutes: usize,
    /// Measure nothing, and print a chart of this saved output of `loop`, as SVG
    #[arg(long, value_name = "FILE", exclusive = true)]
    chart: Option<PathBuf>,
    #[arg(long, hide = true)]
    cycle_as: Option<cycles::Caller>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The floor, the kit and each --server, side by side
    Loop,
    /// The kit's cost for each node, at two sizes
    Scaling,
    /// The kit's cost for each instance type and group, at two sizes
    Catalog,
    /// The kit's memory with a cluster attached, and without
    Watch,
    /// The kit's reads while the cloud hangs
    Hang,
    /// The Compute Engine provider's start, with a managed group for each node that `hang` has
    ManagedGroups,
    /// The kit's memory while machines come and go
    Cycles,
    /// The DigitalOcean provider's requests in an hour, with two launches a minute
    Allowance,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

fn main() -> ExitCode {
    let Err(error) = run(&Flags::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(flags: &Flags) -> Result<()> {
    if let Some(path) = &flags.chart {
        let drawn = fs::read_to_string(path).map_err(Into::into);
        let drawn = drawn.and_then(|recording| chart::draw(&recording));
        print!("{}", drawn.with_context(|| path.display().to_string())?);
        return Ok(());
    }
    if let Some(caller) = flags.cycle_as {
        return cycles::cycle_as(caller, flags.cycles);
    }
    let load_before = number(process::load_average());
    measure(flags)?;
    println!();
    let is_measured_once = |part| matches!(part, &Part::Cycles | &Part::Allowance);
    if flags.only.is_empty() || !flags.only.iter().all(is_measured_once) {
        println!(
            "Medians (least-most), with --rounds {} and --starts {}.",
            flags.rounds, flags.starts
        );
    }
    let cores = std::thread::available_parallelism()?;
    let load_after = number(process::load_average());
    println!("Cores: {cores}. Load average: {load_before} before, {load_after} after.");
    Ok(())
}

// One thread, since the client would otherwise add wake-ups of its own to every call.
#[tokio::main(flavor = "current_thread")]
async fn measure(flags: &Flags) -> Result<()> {
    let (sizes, rounds) = (&flags.nodes, flags.rounds);
    if let Some(address) = &flags.remote.address {
        return flags.remote.run(address, sizes, rounds).await;
    }
    let wanted = |part| flags.only.is_empty() || flags.only.contains(&part);
    let [small, large] = [2, 1].map(|from_end| sizes[sizes.len().saturating_sub(from_end)]);
    if wanted(Part::Loop) {
        compare::run(sizes, rounds, flags.starts, &flags.server).await?;
    }
    if wanted(Part::Scaling) {
        scaling::run([small, large], rounds, flags.batch).await?;
    }
    if wanted(Part::Catalog) {
        catalog::run(flags.types, rounds).await?;
    }
    if wanted(Part::Watch) {
        watch::run([small, large], flags.starts).await?;
    }
    if wanted(Part::Hang) {
        hang::run(small, rounds).await?;
    }
    if wanted(Part::ManagedGroups) {
        managed_groups::run(small, flags.starts).await?;
    }
    if wanted(Part::Cycles) {
        cycles::run(flags.cycles)?;
    }
    if wanted(Part::Allowance) {
        allowance::run(&flags.droplets, flags.minutes)?;
    }
    Ok(())
}
