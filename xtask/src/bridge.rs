//! Builds and checks karpenter-bridge/, the one part of the repository that needs Go.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::repo::Repo;
use crate::workspace::Workspace;

const MODULE: &str = "karpenter-bridge";
const TOOLS_MODULE: &str = "karpenter-bridge/tools";
const GENERATED: &str = "karpenter-bridge/internal/pb";

/// Karpenter takes minutes to compile, and Go compiles it again for each set of flags. So the
/// build, both linters and the tests share these: the race detector, and nothing that costs time.
const GOFLAGS: &str = "-race -buildvcs=false '-gcflags=all=-N -l -dwarf=false' -ldflags=-w";

type Check = (&'static str, fn(&Repo) -> Result<()>);

const CHECKS: &[Check] = &[
    ("gofmt", gofmt),
    ("generated code", generated_code),
    ("go vet", vet),
    ("staticcheck", staticcheck),
    ("go test", test),
];

pub fn run(workspace: &Workspace) -> Result<()> {
    build(workspace.repo).map(drop)
}

/// Returns the path of the bridge, which is up to date by then.
pub fn build(repo: &Repo) -> Result<PathBuf> {
    let program = repo.path("target/tools/karpenter-bridge");
    succeed(go(repo).args(["build", "-o"]).arg(&program))?;
    Ok(program)
}

pub fn check(workspace: &Workspace) -> Result<()> {
    let mut failed = Vec::new();
    for (name, check) in CHECKS {
        println!("Checking the bridge: {name}");
        if let Err(error) = check(workspace.repo) {
            eprintln!("error: {error:#}");
            failed.push(*name);
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

fn gofmt(repo: &Repo) -> Result<()> {
    let output = Command::new("gofmt")
        .args(["-l", MODULE])
        .current_dir(&repo.root)
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run gofmt; this step needs Go")?;
    ensure!(
        output.status.success() && output.stdout.is_empty(),
        "run `gofmt -w {MODULE}`\n{}",
        String::from_utf8_lossy(&output.stdout)
    );
    Ok(())
}

fn generated_code(repo: &Repo) -> Result<()> {
    let fresh = repo.path("target/tools/karpenter-bridge-pb");
    if fresh.exists() {
        fs::remove_dir_all(&fresh)?;
    }
    succeed(go_for_tools(repo).args(["run", "./generate"]).arg(&fresh))?;

    let committed = repo.files(GENERATED)?;
    let mut is_current = committed.len() == fs::read_dir(&fresh)?.count();
    for file in committed {
        let twin = fresh.join(file.strip_prefix(GENERATED)?);
        is_current &= twin.exists() && repo.read(&twin)? == repo.read(&file)?;
    }
    ensure!(
        is_current,
        "{GENERATED} is stale: run `go -C {TOOLS_MODULE} run ./generate ../internal/pb`"
    );
    Ok(())
}

fn vet(repo: &Repo) -> Result<()> {
    succeed(go(repo).args(["vet", "./..."]))
}

fn staticcheck(repo: &Repo) -> Result<()> {
    let program = repo.path("target/tools/staticcheck");
    let mut install = go_for_tools(repo);
    install.args(["build", "-o"]).arg(&program);
    succeed(install.arg("honnef.co/go/tools/cmd/staticcheck"))?;

    let mut command = Command::new(program);
    succeed(in_module(&mut command, repo).arg("./..."))
}

/// Vet has run already, with all of its checks.
fn test(repo: &Repo) -> Result<()> {
    succeed(go(repo).args(["test", "-vet=off", "./tests"]))
}

fn go(repo: &Repo) -> Command {
    let mut command = Command::new("go");
    in_module(&mut command, repo);
    command
}

fn in_module<'a>(command: &'a mut Command, repo: &Repo) -> &'a mut Command {
    command
        .current_dir(repo.path(MODULE))
        .env("GOFLAGS", GOFLAGS)
        .env("CGO_ENABLED", "1")
}

/// The tools are optimised, because staticcheck reads all of Karpenter.
fn go_for_tools(repo: &Repo) -> Command {
    let mut command = Command::new("go");
    command
        .current_dir(repo.path(TOOLS_MODULE))
        .env("GOFLAGS", "-buildvcs=false");
    command
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}; this step needs Go"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
