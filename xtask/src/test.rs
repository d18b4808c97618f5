//! `cargo xtask test`: a list of steps. All of them run, so that one run shows every failure.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Workspace};
use crate::{book, cluster_tests, doctest, test_run};

type Step = (&'static str, fn(&Workspace) -> Result<()>);

/// The steps that need only Rust.
const STEPS: &[Step] = &[
    ("workspace-tests", workspace_tests),
    ("doctest", doctest::run),
    ("book-check", book::check),
    ("xtask-tests", xtask_tests),
];

/// The steps that `--all` adds. One that needs a tool installs it under target/tools.
const ALL_STEPS: &[Step] = &[
    ("bridge", crate::bridge::run),
    ("cluster-tests", cluster_tests::run),
    ("soak", crate::soak::short),
    ("rustfmt", rustfmt),
    ("clippy", clippy),
    ("rustdoc", book::api::check),
    ("kit-default-features", kit_with_default_features),
    ("copies", crate::new::trial::run),
    ("alerts", crate::alerts::run),
    ("javascript", crate::javascript::check),
    ("browser", crate::browser::run),
    ("workflows", crate::workflows::check),
    ("go-checks", crate::bridge::check),
];

pub fn step_names() -> Vec<&'static str> {
    STEPS
        .iter()
        .chain(ALL_STEPS)
        .map(|(name, _)| *name)
        .collect()
}

pub fn run(workspace: &Workspace, all: bool, only: &[String]) -> Result<()> {
    let mut steps = STEPS.to_vec();
    if all || !only.is_empty() {
        steps.extend(ALL_STEPS);
    }
    steps.retain(|(name, _)| only.is_empty() || only.iter().any(|wanted| wanted == name));
    let mut summary = Vec::new();
    let mut failed = Vec::new();
    for (name, step) in steps {
        println!("\n== {name}");
        let start = Instant::now();
        let verdict = match step(workspace) {
            Ok(()) => "ok",
            Err(error) => {
                eprintln!("error: {error:#}");
                failed.push(name);
                "FAILED"
            }
        };
        summary.push(format!(
            "{verdict:<6} {:>4} s  {name}",
            start.elapsed().as_secs()
        ));
    }
    println!("\n{}", summary.join("\n"));
    if !all && only.is_empty() {
        println!("{}", cluster_tests::LEFT_OUT);
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn workspace_tests(workspace: &Workspace) -> Result<()> {
    let mut passed = 0;
    let mut failed = Vec::new();
    for package in workspace.packages()? {
        let tally = test_run::test_package(workspace, package)?;
        passed += tally.passed;
        if tally.failed {
            failed.push(package.name.as_str());
        }
    }
    ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
    ensure!(passed > 0, "no test ran");
    Ok(())
}

/// Selected as the `cargo xtask` alias selects it, so that mdBook is not compiled again.
fn xtask_tests(workspace: &Workspace) -> Result<()> {
    succeed(cargo(workspace).args(["test", "--quiet", "--package", "xtask"]))
}

fn rustfmt(workspace: &Workspace) -> Result<()> {
    succeed(cargo(workspace).args(["fmt", "--all", "--check"])).context("run `cargo fmt --all`")
}

fn clippy(workspace: &Workspace) -> Result<()> {
    let targets = [
        "--workspace",
        "--all-features",
        "--all-targets",
        "--keep-going",
    ];
    succeed(
        cargo(workspace)
            .arg("clippy")
            .args(targets)
            .args(["--", "-D", "warnings"]),
    )
}

/// Alone, the kit cannot lean on a feature that another crate turns on.
fn kit_with_default_features(workspace: &Workspace) -> Result<()> {
    succeed(cargo(workspace).args(["check", "--package", "scalewright"]))
}

fn cargo(workspace: &Workspace) -> Command {
    cargo::cargo(&workspace.repo.root)
}

pub fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
