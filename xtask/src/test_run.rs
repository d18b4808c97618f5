//! Runs one package's tests from the shared build. `cargo test -p` would choose other features
//! and compile again, and `cargo test --workspace` would not say whose tests passed.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use crate::cargo::{Package, Workspace};

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub passed: usize,
    pub ignored: usize,
    pub failed: bool,
}

/// Runs the package's unit and integration tests, unless they have run already.
pub fn test_package(workspace: &Workspace, package: &Package) -> Result<Tally> {
    if let Some(tally) = workspace.tested.borrow().get(&package.name) {
        return Ok(*tally);
    }
    let artifacts = workspace.build_everything()?;
    let mut tally = Tally::default();
    for artifact in artifacts {
        let is_test =
            artifact.package_id == package.id && artifact.profile.test && artifact.target.test;
        let Some(harness) = artifact.executable.as_ref().filter(|_| is_test) else {
            continue;
        };
        let target = &artifact.target;
        println!(
            "Testing {} ({} {})",
            package.name,
            target.kind.join(" "),
            target.name
        );
        let mut command = package.command(harness);
        command.arg("--quiet").current_dir(package.dir());
        for binary in artifacts {
            if let Some(path) = binary.program(package, "bin") {
                command.env(format!("CARGO_BIN_EXE_{}", binary.target.name), path);
            }
        }
        run_harness(&mut command, &mut tally)
            .with_context(|| format!("cannot run {}", harness.display()))?;
    }
    workspace
        .tested
        .borrow_mut()
        .insert(package.name.clone(), tally);
    Ok(tally)
}

fn run_harness(command: &mut Command, tally: &mut Tally) -> Result<()> {
    static RESULT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^test result: .* (\d+) passed; \d+ failed; (\d+) ignored").unwrap()
    });
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().context("no output")?;
    for line in BufReader::new(output).split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        if !line.is_empty() {
            println!("  {line}");
        }
        if let Some(counts) = RESULT.captures(&line) {
            tally.passed += counts[1].parse::<usize>()?;
            tally.ignored += counts[2].parse::<usize>()?;
        }
    }
    tally.failed |= !child.wait()?.success();
    Ok(())
}
