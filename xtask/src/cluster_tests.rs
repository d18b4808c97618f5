//! Tests on a real control plane: every integration test that is named `cluster`.
//!
//! A manifest marks one with `test = false`, so that the other steps leave it alone, and with
//! `bench = true`, so that the shared build compiles it. The lab installs what it needs.

use anyhow::{Context, Result, ensure};

use crate::workspace::Workspace;

pub const LEFT_OUT: &str =
    "Left out: the tests on a real control plane, which download one. `--all` runs them.";

pub fn run(workspace: &Workspace) -> Result<()> {
    let bridge = crate::bridge::build(workspace.repo)?;
    let mut ran = 0;
    let mut failed = Vec::new();
    for package in workspace.packages()? {
        for artifact in workspace.build_everything()? {
            let is_cluster_test = artifact.package_id == package.id
                && artifact.target.kind == ["test"]
                && artifact.target.name == "cluster";
            let Some(harness) = artifact.executable.as_ref().filter(|_| is_cluster_test) else {
                continue;
            };
            println!("Testing {} on a real control plane", package.name);
            let status = package
                .command(harness)
                .current_dir(package.dir())
                .env("SCALEWRIGHT_BRIDGE", &bridge)
                .status()
                .with_context(|| format!("cannot run {}", harness.display()))?;
            ran += 1;
            if !status.success() {
                failed.push(package.name.as_str());
            }
        }
    }
    ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
    ensure!(ran > 0, "no package has a test named `cluster`");
    Ok(())
}
