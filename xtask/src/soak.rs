//! `cargo xtask soak`: builds the driver in crates/e2e and the providers, and runs the driver.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_metadata::TargetKind;

use crate::process;
use crate::workspace::{ArtifactExt, Workspace};

const PACKAGE: &str = "scalewright-e2e";
/// Long enough to turn on every switch, and to meet every fault that does not wait for a Lease.
const SHORT_RUN: [&str; 6] = ["--seed", "1", "--operations", "2000", "--kills", "4"];

pub fn run(workspace: &Workspace, flags: &[impl AsRef<OsStr>]) -> Result<()> {
    let status = driver(workspace)?.args(flags).status()?;
    ensure!(status.success(), "the soak ended with {status}");
    Ok(())
}

/// The step of `cargo xtask test --all`.
pub fn short(workspace: &Workspace) -> Result<()> {
    run(workspace, &SHORT_RUN)
}

fn driver(workspace: &Workspace) -> Result<Command> {
    let package = workspace.package(PACKAGE)?;
    let artifacts = workspace.build_programs()?.iter();
    let mut named = artifacts.filter(|artifact| artifact.target.name == "soak");
    let driver = named.find_map(|artifact| artifact.program(package, &TargetKind::Bin));
    let driver = driver.with_context(|| format!("{PACKAGE} has no program `soak`"))?;
    Ok(process::command(driver))
}
