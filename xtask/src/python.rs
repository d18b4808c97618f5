//! The `python` step: Ruff lints and formats every Python file in the repository, and mypy checks its types.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::succeed;
use crate::repo::{Repo, has_extension};
use crate::workspace::Workspace;

const TOOLS: &str = "target/tools/python";
const PACKAGES: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let mut files = repo.files("")?;
    files.retain(|file| has_extension(file, "py"));
    ensure!(!files.is_empty(), "the repository has no Python");
    let python = install(repo)?;
    let run = |arguments: &str| {
        let mut command = Command::new(&python);
        command.arg("-m").args(arguments.split(' ')).args(&files);
        succeed(command.current_dir(&repo.root)).with_context(|| format!("in `{arguments}`"))
    };
    let (lints, layout, types) = (run("ruff check"), run("ruff format --diff"), run("mypy"));
    lints.and(layout).and(types)
}

/// Returns the interpreter of a virtual environment that has the pinned packages.
fn install(repo: &Repo) -> Result<PathBuf> {
    let tools = repo.path(TOOLS);
    let (python, receipt) = (tools.join("bin/python"), tools.join(".installed"));
    if fs::read_to_string(&receipt).ok() != Some(PACKAGES.join(" ")) {
        let mut venv = Command::new("python3");
        succeed(venv.args(["-m", "venv", "--clear"]).arg(&tools))
            .context("this step needs Python 3.11 or later, and on Debian python3-venv")?;
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:"]);
        succeed(pip.args(PACKAGES))?;
        fs::write(receipt, PACKAGES.join(" "))?;
    }
    Ok(python)
}
