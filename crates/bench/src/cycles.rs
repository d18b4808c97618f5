//! Memory over many machines' lives.
//!
//! The in-memory provider runs inside a process of this program, on a paused clock. The kit
//! remembers a deleted machine for ten minutes, and on a real clock a run would not outlast that.

use std::{process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use in_memory_provider::InMemory;
use scalewright::{
    Machines,
    testing::{Autoscaler, InstanceState, Karpenter, claim},
};
use scalewright_proto::karpenter::error::Kind;
use tokio::time::sleep;

use crate::{
    figures::{number, print_table},
    process::peak_memory,
};

/// So many machines are made, and then deleted, in each minute of the paused clock.
const BATCH: usize = 100;
const PAUSE: Duration = Duration::from_secs(30);
const READINGS: usize = 5;
const CONFIG: &str = "
cluster: bench
listInterval: 60s
listLag: 30s
instanceTypes: [{name: small, resources: {cpu: 2, memory: 4Gi}, pricePerHour: 0.03}]
nodeGroups: [{id: web, instanceType: small, zone: zone-a, maxSize: 100}]
karpenter: {zones: [zone-a]}
";

#[derive(Clone, Copy, ValueEnum)]
pub enum Caller {
    ClusterAutoscaler,
    Karpenter,
}

/// Gives each caller a process, so that one's freed memory cannot hide the other's growth.
pub fn run(cycles: usize) -> Result<()> {
    let mut rows = Vec::new();
    for caller in ["cluster-autoscaler", "karpenter"] {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--cycle-as", caller, "--cycles", &cycles.to_string()]);
        let output = command.output().context("cannot start the cycles")?;
        let problem = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{caller}: {problem}");
        let readings = String::from_utf8(output.stdout)?;
        let cells = [caller].into_iter().chain(readings.lines());
        rows.push(cells.map(str::to_owned).collect());
    }
    let counts = (1..=READINGS).map(|n| (n * batches_per_reading(cycles) * BATCH).to_string());
    let mut heading = Vec::from_iter(counts);
    heading.insert(0, "peak MiB after cycles".to_owned());
    print_table(&Vec::from_iter(heading.iter().map(String::as_str)), &rows);
    Ok(())
}

/// Prints this process's peak memory at each reading, one to a line.
#[tokio::main(flavor = "current_thread", start_paused = true)]
pub async fn cycle_as(caller: Caller, cycles: usize) -> Result<()> {
    match caller {
        Caller::ClusterAutoscaler => {
            let autoscaler = Autoscaler::machines(CONFIG).await?;
            repeat(cycles, async |_| grow_and_shrink(&autoscaler).await).await
        }
        Caller::Karpenter => {
            let karpenter = Karpenter::start(CONFIG, "{}").await?;
            repeat(cycles, async |n| launch_and_terminate(&karpenter, n).await).await
        }
    }
}

fn batches_per_reading(cycles: usize) -> usize {
    cycles.div_ceil(READINGS * BATCH)
}

async fn repeat(cycles: usize, batch: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    let mut numbers = 0..;
    for _ in 0..READINGS {
        for number in numbers.by_ref().take(batches_per_reading(cycles)) {
            batch(number).await?;
        }
        println!("{}", number(peak_memory(std::process::id())));
    }
    Ok(())
}

async fn grow_and_shrink(autoscaler: &Autoscaler<InMemory>) -> Result<()> {
    autoscaler.increase("web", BATCH as i32).await?;
    sleep(PAUSE).await;
    autoscaler.refresh().await?;
    let mut made = autoscaler.instances("web").await?;
    made.retain(|instance| instance.state == InstanceState::Running);
    expect_machines(&autoscaler.cloud(), BATCH).await?;
    autoscaler.delete("web", &made).await?;
    sleep(PAUSE).await;
    expect_machines(&autoscaler.cloud(), 0).await
}

async fn launch_and_terminate(karpenter: &Karpenter<InMemory>, batch: usize) -> Result<()> {
    let mut made = Vec::new();
    for index in 0..BATCH {
        let claim = claim(&format!("claim-{batch}-{index}"), &[("cpu", "1")]);
        made.push(karpenter.create(&claim).await?);
    }
    sleep(PAUSE).await;
    karpenter.list().await?;
    expect_machines(&karpenter.cloud(), BATCH).await?;
    for machine in &made {
        karpenter.delete(machine).await?;
    }
    sleep(PAUSE).await;
    // Karpenter repeats a delete until it is told that the machine is gone.
    for machine in &made {
        let answer = karpenter.delete(machine).await;
        let is_gone = answer.is_err_and(|error| error.kind() == Kind::NotFound);
        ensure!(is_gone, "{} outlived its delete", machine.provider_id);
    }
    expect_machines(&karpenter.cloud(), 0).await
}

async fn expect_machines(cloud: &InMemory, wanted: usize) -> Result<()> {
    let count = cloud.list().await?.len();
    ensure!(count == wanted, "there are {count} machines, not {wanted}");
    Ok(())
}
