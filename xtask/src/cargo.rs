//! The one build of the workspace that tests, listings and transcripts all use.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::repo::Repo;
use crate::test_run::Tally;

/// Cargo unifies features over the packages that it is asked for, so any other selection would
/// compile the dependencies again. The xtask is left out because it is built already.
pub const SELECTION: [&str; 4] = ["--workspace", "--exclude", "xtask", "--all-features"];

/// The repository's crates. Whatever is slow happens on first use, and once.
pub struct Workspace<'a> {
    pub repo: &'a Repo,
    pub time_limit: Duration,
    /// The results of the packages whose tests have run, by package name.
    pub tested: RefCell<BTreeMap<String, Tally>>,
    packages: OnceCell<Vec<Package>>,
    programs: OnceCell<Option<Vec<Artifact>>>,
    everything: OnceCell<Option<Vec<Artifact>>>,
}

#[derive(Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub version: String,
    pub manifest_path: PathBuf,
    pub default_run: Option<String>,
}

/// Something that cargo built, from its JSON output.
#[derive(Deserialize)]
pub struct Artifact {
    pub package_id: String,
    pub target: Target,
    pub profile: Profile,
    pub filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    pub kind: Vec<String>,
    /// Whether `cargo test` runs this target.
    pub test: bool,
}

#[derive(Deserialize)]
pub struct Profile {
    /// Whether this is the target's test harness.
    pub test: bool,
}

impl<'a> Workspace<'a> {
    pub fn new(repo: &'a Repo, time_limit: Duration) -> Self {
        Self {
            repo,
            time_limit,
            tested: RefCell::default(),
            packages: OnceCell::new(),
            programs: OnceCell::new(),
            everything: OnceCell::new(),
        }
    }

    pub fn packages(&self) -> Result<&[Package]> {
        if let Some(packages) = self.packages.get() {
            return Ok(packages);
        }
        let packages = metadata(&self.repo.root, &["--no-deps"])?;
        Ok(self.packages.get_or_init(|| packages))
    }

    /// The innermost package whose folder holds the file.
    pub fn owner(&self, file: &Path) -> Result<Option<&Package>> {
        let file = self.repo.path(file);
        let packages = self.packages()?.iter();
        let holders = packages.filter(|package| file.starts_with(package.dir()));
        Ok(holders.max_by_key(|package| package.dir().components().count()))
    }

    /// Builds every target, tests included.
    pub fn build_everything(&self) -> Result<&[Artifact]> {
        self.build_once(&self.everything, &["--all-targets"])
    }

    /// Builds the binaries and examples. Asking for examples turns on the features of
    /// dev-dependencies, which makes this a part of the full build.
    pub fn build_programs(&self) -> Result<&[Artifact]> {
        match self.everything.get() {
            Some(_) => self.build_everything(),
            None => self.build_once(&self.programs, &["--bins", "--examples"]),
        }
    }

    fn build_once<'cell>(
        &self,
        cell: &'cell OnceCell<Option<Vec<Artifact>>>,
        targets: &[&str],
    ) -> Result<&'cell [Artifact]> {
        let built = match cell.get() {
            Some(built) => built,
            None => {
                let built = self.build(targets)?;
                cell.get_or_init(|| built)
            }
        };
        built
            .as_deref()
            .context("the workspace does not compile; the compiler's messages are above")
    }

    fn build(&self, targets: &[&str]) -> Result<Option<Vec<Artifact>>> {
        let output = cargo(&self.repo.root)
            .args(["build", "--message-format=json-render-diagnostics"])
            .args(SELECTION)
            .args(targets)
            .stderr(Stdio::inherit())
            .output()
            .context("cannot run cargo")?;
        let mut artifacts = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            if line.starts_with(r#"{"reason":"compiler-artifact""#) {
                artifacts.push(serde_json::from_str(line).context("in cargo's output")?);
            }
        }
        Ok(output.status.success().then_some(artifacts))
    }
}

impl Package {
    pub fn dir(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// A command with the variables that cargo gives this package's programs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command(program);
        command
            .env("CARGO_MANIFEST_DIR", self.dir())
            .env("CARGO_MANIFEST_PATH", &self.manifest_path)
            .env("CARGO_PKG_NAME", &self.name)
            .env("CARGO_PKG_VERSION", &self.version);
        command
    }
}

impl Artifact {
    /// The package's binary or example (as `kind` says) that this is, if it is one.
    pub fn program(&self, package: &Package, kind: &str) -> Option<&Path> {
        let matches =
            self.package_id == package.id && self.target.kind == [kind] && !self.profile.test;
        self.executable.as_deref().filter(|_| matches)
    }
}

pub fn cargo(dir: &Path) -> Command {
    let mut command = command(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(dir);
    command
}

/// A command without the variables that `cargo run` set to describe the xtask. Some build
/// scripts, ring's among them, watch those, and would run again whenever they came or went.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

pub fn metadata(dir: &Path, args: &[&str]) -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let json = stdout(
        cargo(dir)
            .args(["metadata", "--format-version=1"])
            .args(args),
    )?;
    let metadata: Metadata = serde_json::from_str(&json).context("in cargo's metadata")?;
    Ok(metadata.packages)
}

/// This machine's target triple.
pub fn host() -> Result<String> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let host = stdout(command(rustc).args(["--print", "host-tuple"]))?;
    Ok(host.trim().to_owned())
}

pub fn stdout(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed:\n{errors}");
    Ok(String::from_utf8(output.stdout)?)
}
