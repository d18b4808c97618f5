//! `cargo xtask soak`: builds the driver in crates/proving and the providers, and runs the driver.

use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Workspace};

const PACKAGE: &str = "scalewright-proving";
const CLOUDS: [&str; 3] = ["digitalocean", "gce-instances", "gce-groups"];
/// Long enough to turn on every switch.
const SHORT_RUN: [&str; 6] = ["--seed", "1", "--operations", "2000", "--kills", "4"];

pub fn run(workspace: &Workspace, flags: &[String]) -> Result<()> {
    finish(driver(workspace)?.args(flags).spawn()?)
}

/// The step of `cargo xtask test --all`. A run mostly waits, so the three go side by side.
pub fn short(workspace: &Workspace) -> Result<()> {
    let mut runs = Vec::new();
    for cloud in CLOUDS {
        let mut command = driver(workspace)?;
        runs.push(command.args(SHORT_RUN).args(["--cloud", cloud]).spawn()?);
    }
    let outcomes: Vec<_> = runs.into_iter().map(finish).collect();
    outcomes.into_iter().collect()
}

fn driver(workspace: &Workspace) -> Result<Command> {
    let mut packages = workspace.packages()?.iter();
    let package = packages.find(|package| package.name == PACKAGE);
    let package = package.with_context(|| format!("there is no package {PACKAGE}"))?;
    let artifacts = workspace.build_programs()?.iter();
    let mut named = artifacts.filter(|artifact| artifact.target.name == "soak");
    let driver = named.find_map(|artifact| artifact.program(package, "bin"));
    let driver = driver.with_context(|| format!("{PACKAGE} has no program `soak`"))?;
    Ok(cargo::command(driver))
}

fn finish(mut driver: Child) -> Result<()> {
    let status = driver.wait()?;
    ensure!(status.success(), "the soak ended with {status}");
    Ok(())
}
