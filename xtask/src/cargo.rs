//! Runs cargo.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, MetadataCommand};

use crate::process;

/// Cargo unifies features over the packages that it is asked for, so any other selection would
/// compile the dependencies again. The launcher builds the xtask with this one too.
pub const SELECTION: [&str; 2] = ["--workspace", "--all-features"];

pub fn cargo(dir: &Path) -> Command {
    let mut command = process::command(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(dir);
    command
}

/// Describes the workspace that holds `dir`, without its dependencies.
pub fn metadata(dir: &Path) -> Result<Metadata> {
    Ok(MetadataCommand::new().current_dir(dir).no_deps().exec()?)
}

/// Where the workspace's compiled dependencies are.
pub fn build_directory(dir: &Path) -> Result<String> {
    let folder = metadata(dir)?.build_directory;
    Ok(folder.context("cargo names no build directory")?.into())
}
