//! The one build of the workspace that tests, listings and transcripts all use.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_metadata::{Artifact, Message, Package, TargetKind};

use crate::cargo::{SELECTION, cargo};
use crate::repo::Repo;
use crate::test_run::{Ignored, Tallies};
use crate::{metadata, process};

/// The repository's crates. Whatever is slow happens on first use, and once.
pub struct Workspace<'a> {
    pub repo: &'a Repo,
    pub time_limit: Duration,
    /// The results of the packages whose tests have run.
    pub tested: RefCell<Tallies>,
    /// The tests that have been left out so far.
    pub ignored: RefCell<Vec<Ignored>>,
    packages: OnceCell<Vec<Package>>,
    programs: Build,
    everything: Build,
    cluster_tests: Build,
}

/// What cargo built, or nothing if it failed.
type Build = OnceCell<Option<Vec<Artifact>>>;

impl<'a> Workspace<'a> {
    pub fn new(repo: &'a Repo, time_limit: Duration) -> Self {
        Self {
            repo,
            time_limit,
            tested: RefCell::default(),
            ignored: RefCell::default(),
            packages: OnceCell::new(),
            programs: Build::new(),
            everything: Build::new(),
            cluster_tests: Build::new(),
        }
    }

    pub fn packages(&self) -> Result<&[Package]> {
        if let Some(packages) = self.packages.get() {
            return Ok(packages);
        }
        let packages = metadata::members(&self.repo.root)?;
        Ok(self.packages.get_or_init(|| packages))
    }

    pub fn package(&self, name: &str) -> Result<&Package> {
        let mut packages = self.packages()?.iter();
        let package = packages.find(|package| package.name == name);
        package.with_context(|| format!("there is no package `{name}`"))
    }

    /// The innermost package whose folder holds the file.
    pub fn owner(&self, file: &Path) -> Result<Option<&Package>> {
        let file = self.repo.path(file);
        let packages = self.packages()?.iter();
        let holders = packages.filter(|package| file.starts_with(package.dir()));
        Ok(holders.max_by_key(|package| package.dir().components().count()))
    }

    /// Builds the libraries, the programs, and the tests that `cargo test` runs. `--all-targets`
    /// would also link a test executable for every target with `test = false`.
    pub fn build_everything(&self) -> Result<&[Artifact]> {
        let targets = ["--lib", "--bins", "--examples", "--tests"];
        self.build_once(&self.everything, &targets)
    }

    /// Builds the binaries and examples. Asking for examples turns on the features of
    /// dev-dependencies, which makes this a part of the full build.
    pub fn build_programs(&self) -> Result<&[Artifact]> {
        match self.everything.get() {
            Some(_) => self.build_everything(),
            None => self.build_once(&self.programs, &["--bins", "--examples"]),
        }
    }

    /// Builds every integration test named `cluster`, and the programs that they start.
    pub fn build_cluster_tests(&self) -> Result<&[Artifact]> {
        let targets = ["--bins", "--examples", "--test", "cluster"];
        self.build_once(&self.cluster_tests, &targets)
    }

    fn build_once<'cell>(&self, cell: &'cell Build, targets: &[&str]) -> Result<&'cell [Artifact]> {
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
        for message in Message::parse_stream(output.stdout.as_slice()) {
            if let Message::CompilerArtifact(artifact) = message? {
                artifacts.push(artifact);
            }
        }
        Ok(output.status.success().then_some(artifacts))
    }
}

pub trait PackageExt {
    fn dir(&self) -> &Path;

    /// A command with the variables that cargo gives this package's programs.
    fn command(&self, program: impl AsRef<OsStr>) -> Command;
}

impl PackageExt for Package {
    fn dir(&self) -> &Path {
        let manifest = self.manifest_path.as_std_path();
        manifest.parent().unwrap_or(manifest)
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = process::command(program);
        command
            .env("CARGO_MANIFEST_DIR", self.dir())
            .env("CARGO_MANIFEST_PATH", &self.manifest_path)
            .env("CARGO_PKG_NAME", self.name.as_str())
            .env("CARGO_PKG_VERSION", self.version.to_string());
        command
    }
}

pub trait ArtifactExt {
    /// The package's binary or example (as `kind` says) that this is, if it is one.
    fn program(&self, package: &Package, kind: &TargetKind) -> Option<&Path>;

    /// The target's kind and name, such as ``lib `scalewright` ``.
    fn title(&self) -> String;
}

impl ArtifactExt for Artifact {
    fn program(&self, package: &Package, kind: &TargetKind) -> Option<&Path> {
        let matches =
            self.package_id == package.id && self.target.kind.contains(kind) && !self.profile.test;
        let program = self.executable.as_ref().filter(|_| matches);
        program.map(|path| path.as_std_path())
    }

    fn title(&self) -> String {
        let kinds: Vec<_> = self.target.kind.iter().map(ToString::to_string).collect();
        format!("{} `{}`", kinds.join(" "), self.target.name)
    }
}
