//! Lets a copy under test reuse the workspace's compiled dependencies.
//!
//! Cargo reuses a crate only if its version, profile and features are the same, and those of all
//! its dependencies. A lone project turns on fewer features than the workspace, so each copy gets
//! one more dev-dependency: an empty crate that turns on the rest.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use toml::{Table, Value, toml};
use toml_edit::{DocumentMut, value};

use super::provider::Provider;
use super::{Files, destination};
use crate::cargo::{self, SELECTION};
use crate::repo::Repo;
use crate::{metadata, process};

const HELPER: &str = "workspace-features";

pub struct Sharing {
    lock: String,
    /// The crates that are linked into programs.
    linked: BTreeSet<Built>,
    /// Procedural macros, and what they and build scripts use. Cargo keeps their features apart.
    build_time: BTreeSet<Built>,
}

/// A crate from the registry, as the workspace builds it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Built {
    name: String,
    version: String,
    features: Vec<String>,
}

impl Sharing {
    /// Gives every project under `scratch` the workspace's profiles and folder of build products.
    pub fn set_up(repo: &Repo, scratch: &Path) -> Result<Self> {
        let build_directory = metadata::build_directory(&repo.root)?;
        let mut config = toml! {
            [build]
            build-dir = build_directory
        };
        let mut manifest: Table = repo.read("Cargo.toml")?.parse()?;
        config.extend(manifest.remove_entry("profile"));
        let config = Files::from([(".cargo/config.toml".into(), config.to_string())]);
        destination::write_files(scratch, &config)?;

        let linked = built(repo, "normal,dev,no-proc-macro")?;
        Ok(Self {
            lock: repo.read("Cargo.lock")?,
            build_time: &built(repo, "normal,dev,build")? - &linked,
            linked,
        })
    }

    pub fn borrow_features(&self, provider: &Provider, copy: &Path) -> Result<()> {
        let needed = self.reachable_from(&provider.package)?;
        let list = |crates: &BTreeSet<Built>| -> Table {
            let crates = crates.iter().filter(|built| needed.contains(&built.name));
            crates.map(Built::as_dependency).collect()
        };
        let mut helper = toml! {
            [package]
            name = HELPER
            edition = "2024"
        };
        helper.insert("dependencies".into(), list(&self.linked).into());
        helper.insert("build-dependencies".into(), list(&self.build_time).into());
        let files = Files::from([
            ("Cargo.toml".into(), helper.to_string()),
            ("src/lib.rs".into(), String::new()),
        ]);
        destination::write_files(&copy.join(HELPER), &files)?;

        let file = copy.join("Cargo.toml");
        let mut manifest: DocumentMut = fs::read_to_string(&file)?.parse()?;
        manifest["dev-dependencies"][HELPER]["path"] = value(HELPER);
        fs::write(file, manifest.to_string())?;
        Ok(fs::write(copy.join("Cargo.lock"), &self.lock)?)
    }

    /// The names of the crates that a package may need, with the workspace's features on.
    fn reachable_from(&self, package: &str) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        struct Lock {
            package: Vec<Locked>,
        }
        #[derive(Deserialize)]
        struct Locked {
            name: String,
            #[serde(default)]
            dependencies: Vec<String>,
        }
        let lock: Lock = toml::from_str(&self.lock).context("in Cargo.lock")?;
        let mut reached = BTreeSet::new();
        let mut pending = vec![package];
        while let Some(name) = pending.pop() {
            if reached.insert(name.to_owned()) {
                let versions = lock.package.iter().filter(|locked| locked.name == name);
                let entries = versions.flat_map(|locked| &locked.dependencies);
                pending.extend(entries.filter_map(|entry| entry.split(' ').next()));
            }
        }
        Ok(reached)
    }
}

fn built(repo: &Repo, edges: &str) -> Result<BTreeSet<Built>> {
    let mut tree = cargo::cargo(&repo.root);
    tree.args(["tree", "--color=never", "--prefix=none", "--format={p}|{f}"]);
    let tree = process::stdout(tree.args(["--edges", edges]).args(SELECTION))?;
    Ok(tree.lines().filter_map(Built::parse).collect())
}

impl Built {
    /// Reads `NAME vVERSION|FEATURES`. The workspace's own crates have a path too, and give `None`.
    fn parse(line: &str) -> Option<Self> {
        let (package, features) = line.trim_end_matches(" (*)").split_once('|')?;
        let (name, version) = package.trim_end_matches(" (proc-macro)").split_once(" v")?;
        (!version.contains(' ')).then(|| Self {
            name: name.to_owned(),
            version: version
                .split_once('+')
                .map_or(version, |(plain, _)| plain)
                .to_owned(),
            features: features.split_terminator(',').map(str::to_owned).collect(),
        })
    }

    fn as_dependency(&self) -> (String, Value) {
        let Self {
            name,
            version,
            features,
        } = self.clone();
        // The workspace has some crates in two versions.
        let key = format!("{name}-{}", version.replace('.', "-"));
        let exactly = format!("={version}");
        let entry = toml! {
            package = name
            version = exactly
            default-features = false
            features = features
        };
        (key, entry.into())
    }
}
