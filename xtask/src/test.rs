//! `cargo xtask test`: a list of steps. All of them run, so that one run shows every failure.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::background::Background;
use crate::book::api::{self, Output};
use crate::cargo;
use crate::opt_in::{
    CHART_IN_GUEST, GUESTS, KARPENTER_REGRESSION, OPENSTACK, OPENSTACK_GUEST, OptIn,
    PREVIOUS_RELEASE, REAL_AUTOSCALERS, UPSTREAM_CHART, VENDOR_SCHEMAS,
};
use crate::outcome::Outcome;
use crate::process::succeed;
use crate::test_run::{self, Suite};
use crate::workspace::Workspace;
use crate::{book, doctest};

type Step = (&'static str, fn(&Workspace) -> Result<()>);

/// The steps that need only Rust.
const STEPS: &[Step] = &[
    ("workspace-tests", workspace_tests),
    (VENDOR_SCHEMAS.step, |it| VENDOR_SCHEMAS.run(it)),
    ("doctest", doctest::run),
    ("book-check", book::check::check),
    ("xtask-tests", xtask_tests),
];

/// The steps that `--all` adds. One that needs a tool installs it under target/tools.
const ALL_STEPS: &[Step] = &[
    ("go-programs", |it| crate::go::build_programs(it.repo)),
    ("cluster-tests", cluster_tests),
    (OPENSTACK.step, |it| OPENSTACK.run(it)),
    (REAL_AUTOSCALERS.step, |it| REAL_AUTOSCALERS.run(it)),
    (UPSTREAM_CHART.step, |it| UPSTREAM_CHART.run(it)),
    (PREVIOUS_RELEASE.step, |it| PREVIOUS_RELEASE.run(it)),
    (KARPENTER_REGRESSION.step, |it| KARPENTER_REGRESSION.run(it)),
    ("soak", crate::soak::short),
    ("alerts", crate::alerts::run),
    ("javascript", crate::javascript::check),
    ("browser", crate::browser::run),
    // One guest fills one core, and the background steps yield it.
    (GUESTS.step, |it| GUESTS.run(it)),
];

/// `--all` runs these beside the others, so none may write what another step reads.
const BACKGROUND_STEPS: &[Step] = &[
    ("go-checks", crate::go::check),
    ("clippy", clippy),
    ("rustdoc", rustdoc),
    ("kit-default-features", kit_with_default_features),
    ("python", crate::python::check),
    ("rustfmt", rustfmt),
    ("workflows", crate::workflows::check),
    ("copies", crate::new::trial::run),
];

/// `--all` runs these when nothing else runs, since each needs a guest and a busy second core.
const LAST_STEPS: &[Step] = &[
    (OPENSTACK_GUEST.step, |it| OPENSTACK_GUEST.run(it)),
    (CHART_IN_GUEST.step, |it| CHART_IN_GUEST.run(it)),
];

const LEFT_OUT: &str =
    "Left out: the tests on a real control plane, which download one. `--all` runs them.";

fn every_step() -> impl Iterator<Item = &'static Step> {
    [STEPS, ALL_STEPS, BACKGROUND_STEPS, LAST_STEPS]
        .into_iter()
        .flatten()
}

pub fn step_names() -> Vec<&'static str> {
    every_step().map(|(name, _)| *name).collect()
}

pub fn run(workspace: &Workspace, all: bool, only: &[String]) -> Result<()> {
    for name in only {
        if let Some(obstacle) = obstacle(name) {
            bail!("{name} cannot run: {obstacle}");
        }
    }
    let run_step = |(name, step): &Step| {
        if let Some(obstacle) = obstacle(name) {
            return Outcome::skipped(name, obstacle);
        }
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
        outcomes.extend(LAST_STEPS.iter().map(run_step));
        outcomes
    } else {
        STEPS.iter().map(run_step).collect()
    };

    println!();
    for outcome in outcomes.iter().chain(&ignored_tests(workspace, &outcomes)) {
        println!("{outcome}");
    }
    if !all && only.is_empty() {
        println!("{LEFT_OUT}");
    }
    let failed = outcomes.iter().filter(|outcome| outcome.has_failed());
    let failed: Vec<_> = failed.map(|outcome| outcome.name.as_str()).collect();
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn obstacle(step: &str) -> Option<String> {
    OptIn::of_step(step)?.obstacle()
}

/// The ignored tests that no step of this run speaks for.
fn ignored_tests(workspace: &Workspace, steps: &[Outcome]) -> Vec<Outcome> {
    let opt_ins = || steps.iter().filter_map(|step| OptIn::of_step(&step.name));
    let ignored = workspace.ignored.borrow();
    ignored
        .iter()
        .filter(|test| !opt_ins().any(|tests| tests.includes(test)))
        .map(|test| {
            let name = format!("{} in {}", test.path, test.package);
            Outcome::skipped(&name, test.reason.clone())
        })
        .collect()
}

fn build(workspace: &Workspace) -> Result<()> {
    workspace.build_everything()?;
    workspace.build_cluster_tests().map(drop)
}

fn workspace_tests(workspace: &Workspace) -> Result<()> {
    let packages = workspace.packages()?.iter();
    let packages: Vec<_> = packages.filter(|package| package.name != "xtask").collect();
    test_run::ensure_passed(&test_run::test_packages(workspace, &packages)?)
}

fn xtask_tests(workspace: &Workspace) -> Result<()> {
    let xtask = workspace.package("xtask")?;
    test_run::ensure_none_failed(&test_run::test_packages(workspace, &[xtask])?)
}

fn cluster_tests(workspace: &Workspace) -> Result<()> {
    let harnesses = test_run::harnesses(workspace, Suite::Cluster)?;
    test_run::ensure_passed(&test_run::run(workspace, harnesses)?)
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
    let warnings = api::document(workspace.repo, Output::Published)?;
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
