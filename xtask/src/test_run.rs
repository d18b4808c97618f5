//! Runs test executables from the shared build. `cargo test -p` would choose other features and
//! compile again, and `cargo test --workspace` would run them one by one.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Package, TargetKind};
use regex::Regex;

use crate::parallel;
use crate::process::capture;
use crate::workspace::{ArtifactExt, PackageExt, Workspace};

#[derive(Clone, Copy, PartialEq)]
pub enum Suite {
    /// What `cargo test` runs.
    Default,
    /// Every integration test that is named `cluster`. Its manifest says `test = false`, because
    /// it downloads and starts a real control plane.
    Cluster,
}

/// One test executable.
pub struct Harness {
    suite: Suite,
    package: String,
    target: String,
    pub command: Command,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub passed: usize,
    pub ignored: usize,
    pub failed: bool,
}

/// Results by package name.
pub type Tallies = BTreeMap<String, Tally>;

/// A test that did not run.
pub struct Ignored {
    pub suite: Suite,
    pub package: String,
    pub path: String,
    pub reason: String,
}

/// Runs the default suite of those packages whose tests have not run yet.
pub fn test_packages(workspace: &Workspace, packages: &[&Package]) -> Result<Tallies> {
    let names: Vec<_> = packages.iter().map(|it| it.name.to_string()).collect();
    let mut pending = harnesses(workspace, Suite::Default)?;
    pending.retain(|harness| {
        names.contains(&harness.package)
            && !workspace.tested.borrow().contains_key(&harness.package)
    });
    let tallies = run(workspace, pending)?;
    let mut tested = workspace.tested.borrow_mut();
    tested.extend(tallies);
    let tally_of = |name: String| (name.clone(), tested.get(&name).copied().unwrap_or_default());
    Ok(names.into_iter().map(tally_of).collect())
}

pub fn ensure_none_failed(tallies: &Tallies) -> Result<()> {
    let failed = tallies.iter().filter(|(_, tally)| tally.failed);
    let failed: Vec<_> = failed.map(|(name, _)| name.as_str()).collect();
    ensure!(failed.is_empty(), "tests failed in {}", failed.join(", "));
    Ok(())
}

pub fn ensure_passed(tallies: &Tallies) -> Result<()> {
    ensure_none_failed(tallies)?;
    ensure!(tallies.values().any(|it| it.passed > 0), "no test ran");
    Ok(())
}

/// Builds a suite, and returns its executables.
pub fn harnesses(workspace: &Workspace, suite: Suite) -> Result<Vec<Harness>> {
    let artifacts = match suite {
        Suite::Default => workspace.build_everything()?,
        Suite::Cluster => workspace.build_cluster_tests()?,
    };
    let mut harnesses = Vec::new();
    for package in workspace.packages()? {
        let tests = artifacts
            .iter()
            .filter(|artifact| artifact.package_id == package.id && artifact.profile.test);
        for test in tests {
            harnesses.push(Harness {
                suite,
                package: package.name.to_string(),
                target: test.title(),
                command: command(package, test, artifacts)?,
            });
        }
    }
    if suite == Suite::Cluster {
        crate::go::build_programs(workspace.repo)?;
    }
    Ok(harnesses)
}

/// Starts the executable as cargo would.
fn command(package: &Package, test: &Artifact, artifacts: &[Artifact]) -> Result<Command> {
    let program = test.executable.as_ref();
    let mut command = package.command(program.context("cargo built no test executable")?);
    command.arg("--color=never").current_dir(package.dir());
    for binary in artifacts {
        if let Some(path) = binary.program(package, &TargetKind::Bin) {
            command.env(format!("CARGO_BIN_EXE_{}", binary.target.name), path);
        }
    }
    Ok(command)
}

/// Runs the executables, and notes their ignored tests in the workspace.
pub fn run(workspace: &Workspace, harnesses: Vec<Harness>) -> Result<Tallies> {
    // A control plane needs the whole machine. Other tests spend much of their time waiting.
    let at_once = match harnesses.iter().any(|it| it.suite == Suite::Cluster) {
        true => 1,
        false => 2 * parallel::cores(),
    };
    let mut tallies = Tallies::new();
    for report in parallel::run(harnesses, at_once, Harness::run) {
        let report = report?;
        let tally = tallies.entry(report.package).or_default();
        tally.passed += report.tally.passed;
        tally.ignored += report.tally.ignored;
        tally.failed |= report.tally.failed;
        workspace.ignored.borrow_mut().extend(report.ignored);
    }
    Ok(tallies)
}

struct Report {
    package: String,
    tally: Tally,
    ignored: Vec<Ignored>,
}

static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^test result: .* (\d+) passed; \d+ failed; (\d+) ignored.*").unwrap()
});
static IGNORED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"test (\S+).* \.\.\. ignored(?:, (.*))?").unwrap());
static PASSED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^test .* \.\.\. ok$").unwrap());

impl Harness {
    fn run(self) -> Result<Report> {
        let title = format!("{} ({})", self.package, self.target);
        let (output, succeeded) = match self.suite {
            // These take minutes and run alone, so their lines are shown as they come.
            Suite::Cluster => {
                println!("Testing {title} on a real control plane");
                capture(self.command, |line| println!("  {line}"))
            }
            Suite::Default => capture(self.command, |_| {}).inspect(|(output, _)| {
                let lines = output.lines();
                let lines = lines.filter(|line| !line.is_empty() && !PASSED.is_match(line));
                let shown: String = lines.map(|line| format!("\n  {line}")).collect();
                println!("Tested {title}{shown}");
            }),
        }
        .with_context(|| format!("cannot run the tests of {title}"))?;

        let mut tally = Tally {
            failed: !succeeded,
            ..Tally::default()
        };
        // The last, since a failed test's output can quote another run's.
        if let Some(counts) = RESULT.captures_iter(&output).last() {
            tally.passed = counts[1].parse()?;
            tally.ignored = counts[2].parse()?;
        }
        let ignored = IGNORED.captures_iter(&output).take(tally.ignored);
        let ignored = ignored.map(|test| Ignored {
            suite: self.suite,
            package: self.package.clone(),
            path: test[1].to_owned(),
            reason: test.get(2).map_or("no reason", |it| it.as_str()).to_owned(),
        });
        Ok(Report {
            tally,
            ignored: ignored.collect(),
            package: self.package,
        })
    }
}
