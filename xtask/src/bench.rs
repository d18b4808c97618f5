//! `cargo xtask bench`: builds crates/bench with optimisation, and runs its driver.

use std::env;

use anyhow::{Context, Result, ensure};

use crate::cargo;
use crate::repo::Repo;

pub fn run(repo: &Repo, flags: &[String]) -> Result<()> {
    // Not the repository's root, so that paths in the flags mean what the caller meant.
    let here = env::current_dir()?;
    let cargo = |verb: &str| {
        let mut command = cargo::cargo(&here);
        command.args([verb, "--release", "--package", "scalewright-bench"]);
        command.arg("--manifest-path").arg(repo.path("Cargo.toml"));
        command
    };
    // The driver starts the package's other programs, which `cargo run` would not build.
    let built = cargo("build").status().context("cannot run cargo")?;
    ensure!(built.success(), "the bench does not compile");
    let status = cargo("run").args(["--quiet", "--"]).args(flags).status()?;
    ensure!(status.success(), "the bench ended with {status}");
    Ok(())
}
