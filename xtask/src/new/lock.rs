//! The copy's Cargo.lock: the versions that this repository is tested with.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Key, value};

use super::kit::Kit;
use super::name::Name;
use crate::repo::Repo;
use crate::{cargo, process};

/// Has cargo cut the repository's lock down to what the copy in `scratch` needs. That has the kit
/// by path; the result has it from `kit`, so that `--locked` works from the first build.
pub fn seed(repo: &Repo, scratch: &Path, name: &Name, kit: &Kit) -> Result<String> {
    let file = scratch.join("Cargo.lock");
    fs::write(&file, repo.read(kit.checkout(repo).join("Cargo.lock"))?)?;
    let prune = |flags: &[&str]| {
        let mut update = cargo::cargo(&repo.root);
        update.args(["update", "--workspace"]).args(flags);
        process::stdout(
            update
                .arg("--manifest-path")
                .arg(scratch.join("Cargo.toml")),
        )
    };
    // Building the xtask has usually cached all that cargo needs to know.
    prune(&["--offline"])
        .or_else(|_| prune(&[]))
        .context("cannot make the copy's Cargo.lock")?;

    let mut lock: DocumentMut = fs::read_to_string(&file)?.parse()?;
    if let Kit::Git { url, revision } = kit {
        let packages = lock["package"].as_array_of_tables_mut();
        for package in packages.context("Cargo.lock has no packages")?.iter_mut() {
            let is_the_copy = package["name"].as_str() == Some(&name.package());
            if !is_the_copy && !package.contains_key("source") {
                package["source"] = value(format!("git+{url}?rev={revision}#{revision}"));
                // In cargo's order, or its first build would rewrite the file.
                let is_last = |key: &Key| key.get() == "dependencies";
                package.sort_values_by(|a, _, b, _| is_last(a).cmp(&is_last(b)));
            }
        }
    }
    Ok(lock.to_string())
}
