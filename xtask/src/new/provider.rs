//! The reference provider to copy. Any crate under reference-providers/ is one, but the tutorial's.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_edit::DocumentMut;

use super::{Files, manifest};
use crate::repo::{PROVIDERS, Repo, has_extension};

/// Examples feed the book's pages, and would break at the first edit to the cloud.
const LEFT_OUT: [&str; 3] = ["examples", "target", "Cargo.lock"];

/// Readers type this one in. It leaves out what a real cloud needs, so nobody should start from it.
const TUTORIAL: &str = "acme";

pub struct Provider {
    /// The folder's name.
    pub name: String,
    pub package: String,
    pub manifest: DocumentMut,
    pub readme: String,
    /// Everything but the manifest and the README.
    pub files: Files,
}

impl Provider {
    pub fn names(repo: &Repo) -> Result<Vec<String>> {
        let folders = fs::read_dir(repo.path(PROVIDERS));
        let mut names = Vec::new();
        for folder in folders.with_context(|| format!("cannot read {PROVIDERS}"))? {
            let folder = folder?;
            if folder.path().join("Cargo.toml").is_file() && folder.file_name() != TUTORIAL {
                names.push(folder.file_name().to_string_lossy().into_owned());
            }
        }
        names.sort();
        Ok(names)
    }

    pub fn open(repo: &Repo, name: &str) -> Result<Self> {
        let names = Self::names(repo)?;
        ensure!(
            names.iter().any(|known| known == name),
            "there is no provider `{name}`; give --from one of: {}",
            names.join(", ")
        );
        let dir = Path::new(PROVIDERS).join(name);
        let mut files = Files::new();
        for file in repo.files(&dir)? {
            let within = file.strip_prefix(&dir)?;
            if !LEFT_OUT.iter().any(|left_out| within.starts_with(left_out)) {
                files.insert(within.to_owned(), repo.read(&file)?);
            }
        }
        let in_manifest = || format!("in {}/Cargo.toml", dir.display());
        let manifest = files.remove(Path::new("Cargo.toml")).unwrap_or_default();
        let manifest: DocumentMut = manifest.parse().with_context(in_manifest)?;
        let package = manifest
            .get("package")
            .and_then(|package| package.get("name")?.as_str())
            .context("the package has no name")
            .with_context(in_manifest)?;
        Ok(Self {
            name: name.to_owned(),
            package: package.to_owned(),
            readme: files.remove(Path::new("README.md")).unwrap_or_default(),
            manifest,
            files,
        })
    }

    /// The provider's folder, from the repository's root.
    pub fn dir(&self) -> PathBuf {
        Path::new(PROVIDERS).join(&self.name)
    }

    /// An expander chooses among groups. It has no cloud, so most advice does not apply to it.
    pub fn is_expander(&self) -> bool {
        let main = self.files.get(Path::new("src/main.rs"));
        main.is_some_and(|main| main.contains("expander::run"))
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.contains_key(Path::new(file))
    }

    /// The file or folder that holds the tests' stand-in for the cloud's API. A provider with
    /// none is its own pretend cloud.
    pub fn fake_cloud(&self) -> Option<&Path> {
        let is_fake = |path: &&Path| {
            let name = path.file_name().unwrap_or_default();
            path.starts_with("tests") && name.to_string_lossy().starts_with("fake")
        };
        let paths = self.files.keys();
        paths.flat_map(|file| file.ancestors()).find(is_fake)
    }

    pub fn dependencies(&self) -> Vec<String> {
        let mut manifest = self.manifest.clone();
        let dependencies = manifest::dependencies(&mut manifest);
        dependencies.into_iter().map(|(name, _)| name).collect()
    }

    /// The words of its Rust, outside plain and documentation comments.
    pub fn identifiers(&self) -> BTreeSet<&str> {
        let rust = self.files.iter();
        rust.filter(|(path, _)| has_extension(path, "rs"))
            .flat_map(|(_, text)| text.lines())
            .filter(|line| !line.trim_start().starts_with("//"))
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .collect()
    }

    /// The type that is named after the folder, as `DigitalOcean` is, if there is one.
    pub fn own_type(&self) -> Option<&str> {
        let letters = self.name.replace('-', "");
        self.identifiers().into_iter().find(|word| {
            let definition = format!("pub struct {word}");
            word.eq_ignore_ascii_case(&letters)
                && self.files.values().any(|text| text.contains(&definition))
        })
    }
}
