//! The `copies` step of `cargo xtask test --all`: builds and tests copies outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::destination::Destination;
use super::go;
use super::kit::Kit;
use super::name::Name;
use super::provider::Provider;
use super::sharing::Sharing;
use crate::git::{self, git};
use crate::repo::{Repo, url_path};
use crate::workspace::Workspace;
use crate::{cargo, process};

/// This one is built exactly as a reader gets it: by git, locked, and with its own features.
/// That compiles most dependencies again, so the others borrow the workspace's.
const UNTOUCHED: &str = "in-memory";

/// The script that the book shows, the provider that it copies, and where in `~` it puts it.
const PLAIN_COPY: &str = include_str!("plain-copy.sh");
const PLAIN_COPY_OF: &str = "digitalocean";
const PLAIN_COPY_AT: &str = "acme-provider";

pub fn run(workspace: &Workspace) -> Result<()> {
    let repo = workspace.repo;
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path().canonicalize()?;
    let sharing = Sharing::set_up(repo, &scratch)?;

    let mut failed = Vec::new();
    let mut attempt = |what: &str, trial: &dyn Fn() -> Result<()>| {
        println!("-- a copy of {what}");
        let start = Instant::now();
        match trial() {
            Ok(()) => println!("-- ok in {} s", start.elapsed().as_secs()),
            Err(error) => {
                eprintln!("error: {error:#}");
                failed.push(what.to_owned());
            }
        }
    };
    attempt(&format!("{UNTOUCHED}, by git"), &|| {
        let provider = Provider::open(repo, UNTOUCHED)?;
        let dir = copy(repo, &provider, &local_git(repo, &scratch)?, &scratch)?;
        test(&dir, &["--locked"])
    });
    for name in Provider::names(repo)?
        .iter()
        .filter(|name| *name != UNTOUCHED)
    {
        attempt(name, &|| {
            if go::is_provider(repo, name) {
                let dir = scratch.join(name);
                Destination::new(&dir)?.write(&go::files(repo, name, &Name::parse("acme")?)?)?;
                return crate::go::check_copy(repo, &dir);
            }
            let provider = Provider::open(repo, name)?;
            let dir = copy(repo, &provider, &Kit::Path(repo.root.clone()), &scratch)?;
            sharing.borrow_features(&provider, &dir)?;
            test(&dir, &[])
        });
    }
    attempt(&format!("{PLAIN_COPY_OF}, by cp -r"), &|| {
        let mut shell = process::command("sh");
        shell.args(["-ec", PLAIN_COPY]).env("HOME", &scratch);
        process::stdout(shell.current_dir(&repo.root))?;
        let dir = scratch.join(PLAIN_COPY_AT);
        sharing.borrow_features(&Provider::open(repo, PLAIN_COPY_OF)?, &dir)?;
        test(&dir, &[])
    });
    ensure!(
        failed.is_empty(),
        "these copies failed: {}",
        failed.join("; ")
    );
    Ok(())
}

fn copy(repo: &Repo, provider: &Provider, kit: &Kit, scratch: &Path) -> Result<PathBuf> {
    let name = Name::new("acme", provider)?;
    let dir = scratch.join(&provider.name);
    super::create(repo, provider, &name, kit, &Destination::new(&dir)?)?;
    process::stdout(cargo::cargo(&dir).args(["fmt", "--check"])).context("it is not formatted")?;
    // The copy's README promises that its tests never read this file.
    if provider.fake_cloud().is_none() && provider.has("config.yaml") {
        fs::remove_file(dir.join("config.yaml"))?;
    }
    Ok(dir)
}

fn test(dir: &Path, flags: &[&str]) -> Result<()> {
    let output = cargo::cargo(dir)
        .arg("test")
        .args(flags)
        .args(["--", "--quiet"])
        // Programs land here, and not over the workspace's programs of the same names.
        .env("CARGO_TARGET_DIR", dir.join("target"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    let report = String::from_utf8_lossy(&output.stdout);
    for line in report.lines().filter(|line| !line.is_empty()) {
        println!("  {line}");
    }
    ensure!(
        output.status.success(),
        "cargo test ended with {}",
        output.status
    );
    let mut results = report
        .lines()
        .filter_map(|line| line.strip_prefix("test result: ok. "));
    ensure!(
        results.any(|counts| !counts.starts_with("0 passed")),
        "no test ran"
    );
    Ok(())
}

/// The checkout as a git dependency. A dirty tree's HEAD is not the code under test, and cargo
/// cannot fetch from a shallow clone, so those are committed to a repository of their own.
fn local_git(repo: &Repo, scratch: &Path) -> Result<Kit> {
    let is_whole = git::head(repo).is_ok()
        && !git::is_dirty(repo)?
        && git(&repo.root, &["rev-parse", "--is-shallow-repository"])? == "false";
    let root = if is_whole {
        repo.root.clone()
    } else {
        snapshot(repo, scratch)?
    };
    Ok(Kit::Git {
        url: format!("file://{}", url_path(&root)),
        revision: git::head(&Repo { root })?,
    })
}

fn snapshot(repo: &Repo, scratch: &Path) -> Result<PathBuf> {
    let root = scratch.join("snapshot");
    for file in repo.files("")? {
        let copy = root.join(&file);
        fs::create_dir_all(copy.parent().unwrap_or(&root))?;
        fs::copy(repo.path(&file), copy)?;
    }
    git(&root, &["init"])?;
    git(&root, &["add", "."])?;
    let author = [
        "-c",
        "user.name=xtask",
        "-c",
        "user.email=xtask@example.com",
    ];
    git(
        &root,
        &[&author[..], &["commit", "--no-gpg-sign", "-m", "Snapshot"]].concat(),
    )?;
    Ok(root)
}
