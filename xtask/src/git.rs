//! What git knows about the checkout. Nothing here uses the network.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::process;
use crate::repo::Repo;

pub fn head(repo: &Repo) -> Result<String> {
    // An unpacked archive may lie inside some other repository, whose HEAD is no use.
    let way_up = git(&repo.root, &["rev-parse", "--show-cdup"])?;
    ensure!(
        way_up.is_empty(),
        "{} is not the root of a git repository",
        repo.root.display()
    );
    git(&repo.root, &["rev-parse", "--verify", "HEAD"])
}

pub fn is_dirty(repo: &Repo) -> Result<bool> {
    Ok(!git(&repo.root, &["status", "--porcelain"])?.is_empty())
}

/// The files under a folder that git tracks, or all that it would where there is no git.
pub fn tracked_files(repo: &Repo, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = repo.files(folder)?;
    if head(repo).is_ok() {
        let tracked = git(&repo.path(folder), &["ls-files", "-z"])?;
        let tracked: Vec<_> = tracked.split('\0').map(|name| folder.join(name)).collect();
        files.retain(|file| tracked.contains(file));
    }
    Ok(files)
}

pub fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let mut git = process::command("git");
    git.current_dir(dir).arg("--no-optional-locks").args(args);
    Ok(process::stdout(&mut git)?.trim().to_owned())
}
