//! `cargo xtask test`: a list of steps. All of them run, so that one run shows every failure.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::background::Background;
use crate::cargo;
use crate::process::succeed;
use crate::workspace::Workspace;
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
    ("copies", crate::new::trial::run),
    ("alerts", crate::alerts::run),
    ("javascript", crate::javascript::check),
    ("browser", crate::browser::run),
];

/// `--all` runs these beside the others, so none may write what another step reads.
const BACKGROUND_STEPS: &[Step] = &[
    ("go-checks", crate::bridge::check),
    ("clippy", clippy),
    ("rustdoc", rustdoc),
    ("kit-default-features", kit_with_default_features),
    ("rustfmt", rustfmt),
    ("workflows", crate::workflows::check),
];

pub struct Outcome {
    name: &'static str,
    passed: bool,
    seconds: u64,
}

impl Outcome {
    pub fn of(name: &'static str, step: impl FnOnce() -> Result<()>) -> Self {
        let start = Instant::now();
        let result = step().inspect_err(|error| eprintln!("error: {error:#}"));
        Self {
            name,
            passed: result.is_ok(),
            seconds: start.elapsed().as_secs(),
        }
    }
}

fn every_step() -> impl Iterator<Item = &'static Step> {
    STEPS.iter().chain(ALL_STEPS).chain(BACKGROUND_STEPS)
}

pub fn step_names() -> Vec<&'static str> {
    every_step().map(|(name, _)| *name).collect()
}

pub fn run(workspace: &Workspace, all: bool, only: &[String]) -> Result<()> {
    let run_step = |(name, step): &Step| {
        println!("\n== {name}");
        Outcome::of(name, || step(workspace))
    };
    let outcomes: Vec<_> = if !only.is_empty() {
        let is_wanted = |(name, _): &&Step| only.iter().any(|wanted| wanted == name);
        every_step().filter(is_wanted).map(run_step).collect()
    } else if all {
        // First, or a background step would take cargo's lock and keep the tests from starting.
        let mut outcomes = vec![run_step(&("build", build))];
        let names = BACKGROUND_STEPS.iter().map(|(name, _)| *name);
        let background = Background::start(&workspace.repo.root, names.collect())?;
        outcomes.extend(STEPS.iter().chain(ALL_STEPS).map(run_step));
        outcomes.extend(background.finish()?);
        outcomes
    } else {
        STEPS.iter().map(run_step).collect()
    };

    println!();
    let mut failed = Vec::new();
    for outcome in outcomes {
        let verdict = if outcome.passed { "ok" } else { "FAILED" };
        println!("{verdict:<6} {:>4} s  {}", outcome.seconds, outcome.name);
        failed.extend((!outcome.passed).then_some(outcome.name));
    }
    if !all && only.is_empty() {
        println!("{}", cluster_tests::LEFT_OUT);
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn build(workspace: &Workspace) -> Result<()> {
    workspace.build_everything().map(drop)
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

/// The site is made from this step's output, so CI runs rustdoc once.
fn rustdoc(workspace: &Workspace) -> Result<()> {
    let warnings = book::api::document(workspace.repo)?;
    ensure!(warnings == 0, "rustdoc's warnings are above");
    Ok(())
}

/// Alone, the kit cannot lean on a feature that another crate turns on.
fn kit_with_default_features(workspace: &Workspace) -> Result<()> {
    succeed(cargo(workspace).args(["check", "--package", "scalewright"]))
}

fn cargo(workspace: &Workspace) -> Command {
    cargo::cargo(&workspace.repo.root)
}

