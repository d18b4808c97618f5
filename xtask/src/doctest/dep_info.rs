//! Proves that a file is compiled, from the lists of sources that the build leaves behind.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::{Artifact, Package};

use crate::repo;
use crate::workspace::{ArtifactExt, Workspace};

/// Names a target of the package that the file is compiled into.
pub fn target_compiling(
    workspace: &Workspace,
    package: &Package,
    file: &Path,
) -> Result<Option<String>> {
    let artifacts = workspace.build_everything()?.iter();
    let mut artifacts: Vec<_> = artifacts
        .filter(|artifact| artifact.package_id == package.id)
        .collect();
    // A program's list repeats its library's sources, so the library is asked first.
    artifacts.sort_by_key(|artifact| {
        (
            artifact.executable.is_some(),
            artifact.profile.test,
            &artifact.target.name,
        )
    });
    let found = artifacts.into_iter().find(|artifact| {
        sources(artifact).iter().any(|source| {
            let source = source.strip_prefix(&workspace.repo.root).unwrap_or(source);
            repo::normalize(source).is_some_and(|source| source == file)
        })
    });
    Ok(found.map(ArtifactExt::title))
}

/// Reads the Makefile rules in the `.d` file beside each output.
fn sources(artifact: &Artifact) -> Vec<PathBuf> {
    let lists = artifact
        .filenames
        .iter()
        .filter_map(|output| fs::read_to_string(output.with_extension("d")).ok());
    let mut sources = Vec::new();
    for list in lists {
        for (_output, inputs) in list.lines().filter_map(|rule| rule.split_once(": ")) {
            let inputs = inputs.replace("\\ ", "\0");
            sources.extend(
                inputs
                    .split(' ')
                    .map(|input| PathBuf::from(input.replace('\0', " "))),
            );
        }
    }
    sources
}
