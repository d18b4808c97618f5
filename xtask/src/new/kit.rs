//! Where a copy gets the kit from, and any other crate of this repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::repo::Repo;

pub enum Kit {
    Git {
        url: String,
        revision: String,
    },
    /// The root of a checkout.
    Path(PathBuf),
}

impl Kit {
    pub fn at_head(repo: &Repo) -> Result<Self> {
        let revision = head(repo).context(
            "cannot tell which revision of the kit to depend on; \
             install git and work in a clone, or add --kit-path to depend on this folder",
        )?;
        let url = repo.url()?;
        Ok(Self::Git { url, revision })
    }

    pub fn at_path(checkout: &Path) -> Result<Self> {
        let root = checkout.canonicalize();
        let root =
            root.with_context(|| format!("cannot open --kit-path {}", checkout.display()))?;
        Ok(Self::Path(root))
    }

    /// A checkout that has the same crates.
    pub fn checkout<'a>(&'a self, repo: &'a Repo) -> &'a Path {
        match self {
            Self::Git { .. } => &repo.root,
            Self::Path(checkout) => checkout,
        }
    }

    /// The reasons why the copy may not build, here or elsewhere.
    pub fn warnings(&self, repo: &Repo) -> Result<Vec<String>> {
        let Self::Git { url, revision } = self else {
            let warning = "the kit is a path on this machine, which the Dockerfile and the CI \
                           file cannot reach; README.md says how to change to git";
            return Ok(vec![warning.into()]);
        };
        let mut warnings = Vec::new();
        if is_dirty(repo)? {
            warnings.push(format!(
                "this checkout has uncommitted changes, and the copy's kit is commit {revision}, \
                 without them; to build with them, copy again with --kit-path"
            ));
        }
        if git(&repo.root, &["branch", "--remotes", "--contains", revision])?.is_empty() {
            warnings.push(format!(
                "commit {revision} is on no remote, and the copy builds only once {url} has it; \
                 push it, or copy again with --kit-path"
            ));
        }
        Ok(warnings)
    }
}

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

pub fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let mut git = process::command("git");
    git.current_dir(dir).arg("--no-optional-locks").args(args);
    Ok(process::stdout(&mut git)?.trim().to_owned())
}
