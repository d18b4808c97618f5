//! The `javascript` step, and the npm packages that it shares with the browser tests.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::succeed;
use crate::repo::Repo;
use crate::workspace::Workspace;

pub const TESTS: &str = "book/tests";
const TOOLS: &str = "target/tools/npm";

pub fn check(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let modules = install(repo)?;
    let run = |program: &str, args: &[&str]| {
        let script = modules.join(program);
        succeed(node(repo)?.arg(script).args(args)).with_context(|| format!("in {program}"))
    };
    let types = run("typescript/bin/tsc", &["--project", TESTS]);
    let config = format!("--config={TESTS}/eslint.config.js");
    let lints = run("eslint/bin/eslint.js", &[&config, "book", "xtask"]);
    types.and(lints)
}

/// Node.js, in the repository's root, with the packages at hand.
pub fn node(repo: &Repo) -> Result<Command> {
    let mut node = Command::new("node");
    node.env("NODE_PATH", install(repo)?);
    node.current_dir(&repo.root);
    Ok(node)
}

/// Installs what the lock file names, unless that is there already. Returns the packages' folder.
fn install(repo: &Repo) -> Result<PathBuf> {
    let tools = repo.path(TOOLS);
    let manifest = repo.read(format!("{TESTS}/package.json"))?;
    let lock = repo.read(format!("{TESTS}/package-lock.json"))?;
    let wanted = format!("{manifest}{lock}");
    // npm empties this folder first, so an install that breaks off leaves no receipt.
    let modules = tools.join("node_modules");
    let receipt = modules.join(".installed-from");
    if fs::read_to_string(&receipt).ok().as_ref() != Some(&wanted) {
        fs::create_dir_all(&tools)?;
        fs::write(tools.join("package.json"), manifest)?;
        fs::write(tools.join("package-lock.json"), lock)?;
        let mut npm = Command::new("npm");
        npm.args(["ci", "--include=dev", "--ignore-scripts"]);
        npm.args(["--no-audit", "--no-fund"]).current_dir(&tools);
        succeed(&mut npm).context("this step needs Node.js 18.18 or later, and npm")?;
        fs::write(receipt, wanted)?;
    }
    Ok(modules)
}
