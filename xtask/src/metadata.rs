//! What `cargo metadata` says.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{MetadataCommand, Package};

/// The members of the workspace that holds `dir`.
pub fn members(dir: &Path) -> Result<Vec<Package>> {
    Ok(command(dir).no_deps().exec()?.packages)
}

/// Where the workspace's compiled dependencies are.
pub fn build_directory(dir: &Path) -> Result<String> {
    let folder = command(dir).no_deps().exec()?.build_directory;
    Ok(folder.context("cargo names no build directory")?.into())
}

/// The folder with a dependency's sources. Cargo first downloads any crate that it lacks.
pub fn sources_of(dependency: &str, dir: &Path) -> Result<PathBuf> {
    let mut packages = command(dir).exec()?.packages.into_iter();
    let package = packages.find(|package| package.name == dependency);
    let package = package.with_context(|| format!("cargo does not know {dependency}"))?;
    Ok(package.manifest_path.with_file_name("").into())
}

fn command(dir: &Path) -> MetadataCommand {
    let mut command = MetadataCommand::new();
    command.current_dir(dir);
    command
}
