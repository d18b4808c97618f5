//! Where a copy gets the kit from, and any other crate of this repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git;
use crate::remote::Remote;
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
    /// The commit that is checked out if cargo can fetch it, and otherwise this clone.
    pub fn of_clone(repo: &Repo, remote: Option<&Remote>) -> Self {
        match remote {
            Some(Remote {
                url,
                pushed_head: Some(revision),
            }) => Self::Git {
                url: url.clone(),
                revision: revision.clone(),
            },
            _ => Self::Path(repo.root.clone()),
        }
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
    pub fn warnings(&self, repo: &Repo, remote: Option<&Remote>) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        match self {
            Self::Git { revision, .. } if git::is_dirty(repo)? => warnings.push(format!(
                "this checkout has uncommitted changes, and the copy's kit is commit {revision}, \
                 without them; to build with them, copy again with --kit-path"
            )),
            Self::Git { .. } => {}
            Self::Path(checkout) => {
                match remote {
                    None => warnings.push("this clone has no git remote on the web".into()),
                    Some(Remote {
                        url,
                        pushed_head: None,
                    }) => warnings.push(format!(
                        "the commit that is checked out is on no remote; push it to {url}"
                    )),
                    Some(_) => {}
                }
                warnings.push(format!(
                    "the copy takes the kit from {}, which the Dockerfile and the CI file cannot \
                     reach; README.md says how to change to git",
                    checkout.display()
                ));
            }
        }
        Ok(warnings)
    }
}
