//! `cargo xtask new`: a standalone project, copied from a reference provider.
//!
//! The project is made in memory and written last, so a failure leaves nothing behind.

mod advice;
mod destination;
mod go;
mod kit;
mod lock;
mod manifest;
mod name;
mod pacing;
mod provider;
mod rename;
mod scaffold;
#[cfg(feature = "checks")]
mod sharing;
#[cfg(feature = "checks")]
pub mod trial;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::destination::Destination;
use self::kit::Kit;
use self::name::Name;
use self::provider::Provider;
use crate::cargo;
use crate::cli::NewProject;
use crate::remote::Remote;
use crate::repo::{Repo, has_extension};

/// A project's files, by their paths within it.
type Files = BTreeMap<PathBuf, String>;

pub fn run(repo: &Repo, request: &NewProject) -> Result<()> {
    if go::is_provider(repo, &request.from) {
        return run_for_go(repo, request);
    }
    let provider = Provider::open(repo, &request.from)?;
    let name = Name::new(&request.name, &provider)?;
    let destination = Destination::new(&request.dir)?;
    let remote = Remote::find(repo);
    let kit = match &request.kit_path {
        Some(checkout) => Kit::at_path(checkout.as_ref().unwrap_or(&repo.root))?,
        None => Kit::of_clone(repo, remote.as_ref()),
    };
    create(repo, &provider, &name, &kit, &destination)?;

    let (package, dir) = (name.package(), request.dir.display());
    println!("Wrote {package} to {dir}, from {}.", provider.name);
    println!("Run `cargo test` there. Then edit, in this order:\n");
    println!("{}\n", advice::steps(&provider));
    println!("{}", advice::safety(&provider));
    for warning in kit.warnings(repo, remote.as_ref())? {
        eprintln!("warning: {warning}");
    }
    if let Some(workspace) = &destination.member_of {
        eprintln!(
            "warning: the workspace in {} counts this folder as a member, so cargo will use that \
             workspace's Cargo.lock and not the project's",
            workspace.display()
        );
    }
    Ok(())
}

fn run_for_go(repo: &Repo, request: &NewProject) -> Result<()> {
    let from = &request.from;
    ensure!(
        request.kit_path.is_none(),
        "{from} does not use the kit; leave out --kit-path"
    );
    let name = Name::parse(&request.name)?;
    let files = go::files(repo, from, &name)?;
    Destination::new(&request.dir)?.write(&files)?;

    let (package, dir) = (name.package(), request.dir.display());
    println!("Wrote {package} to {dir}, from {from}.");
    println!("Run `go test ./...` there. Then edit, in this order:\n");
    println!("{}", go::steps(&files).unwrap_or("See README.md."));
    Ok(())
}

fn create(
    repo: &Repo,
    provider: &Provider,
    name: &Name,
    kit: &Kit,
    destination: &Destination,
) -> Result<()> {
    let mut files = rename::files(provider, name)?;
    pacing::make_safe(&mut files)?;
    files.extend(scaffold::files(repo, provider, name)?);

    // Cargo works on a scratch copy that has the kit by path, so that nothing is fetched.
    let scratch = tempfile::tempdir()?;
    let local = Kit::Path(kit.checkout(repo).to_owned());
    let manifest = manifest::rewrite(repo, provider, name, &local, true)?;
    files.insert("Cargo.toml".into(), manifest);
    destination::write_files(scratch.path(), &files)?;
    let lock = lock::seed(repo, scratch.path(), name, kit)?;
    format(repo, scratch.path(), &mut files)?;

    let is_root = destination.member_of.is_none();
    let manifest = manifest::rewrite(repo, provider, name, kit, is_root)?;
    files.insert("Cargo.toml".into(), manifest);
    files.insert("Cargo.lock".into(), lock);
    destination.write(&files)
}

/// A new name changes the order of imports and the length of lines.
fn format(repo: &Repo, scratch: &Path, files: &mut Files) -> Result<()> {
    let output = cargo::cargo(&repo.root)
        .args(["fmt", "--manifest-path"])
        .arg(scratch.join("Cargo.toml"))
        .output()
        .context("cannot run cargo")?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        eprintln!("warning: the copy is not formatted; run `cargo fmt` in it:\n{cause}");
        return Ok(());
    }
    for (path, text) in files {
        if has_extension(path, "rs") {
            *text = fs::read_to_string(scratch.join(path))?;
        }
    }
    Ok(())
}
