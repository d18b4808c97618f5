//! The slow parts of the site, which are built when a browser first asks for them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use anyhow::{Result, bail};

use crate::book::api::{self, Output};
use crate::book::mermaid;
use crate::book::site::Builder;
use crate::repo::Repo;

pub struct Deferred {
    repo: Repo,
    folder: PathBuf,
    index: Mutex<Option<Index>>,
    api: Mutex<Api>,
    mermaid_script: OnceLock<Vec<u8>>,
}

struct Index {
    build: String,
    script: String,
}

#[derive(Default)]
enum Api {
    #[default]
    Missing,
    Building(JoinHandle<Result<()>>),
    Ready,
}

impl Deferred {
    pub fn new(repo: Repo, folder: PathBuf) -> Self {
        Self {
            repo,
            folder,
            index: Mutex::default(),
            api: Mutex::default(),
            mermaid_script: OnceLock::new(),
        }
    }

    /// The search index for this build. It blocks while the index is made.
    pub fn search_index(&self, build: String) -> Result<String> {
        let mut index = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = index.as_ref().filter(|index| index.build == build) {
            return Ok(index.script.clone());
        }
        let mut builder = Builder::new(&self.repo);
        builder.read(&BTreeSet::new())?;
        let script = builder.search_index()?;
        Ok(index.insert(Index { build, script }).script.clone())
    }

    /// It blocks while cargo downloads the script.
    pub fn mermaid_script(&self) -> Result<&[u8]> {
        if let Some(script) = self.mermaid_script.get() {
            return Ok(script);
        }
        let script = mermaid::script()?;
        Ok(self.mermaid_script.get_or_init(|| script))
    }

    /// The folder that holds `api`, or nothing while rustdoc runs. After an error it starts again.
    pub fn api(&self) -> Result<Option<PathBuf>> {
        let site = self.folder.join("documented");
        let mut state = self.api.lock().unwrap_or_else(PoisonError::into_inner);
        *state = match std::mem::take(&mut *state) {
            Api::Missing => {
                let (repo, site) = (self.repo.clone(), site.clone());
                Api::Building(thread::spawn(move || {
                    api::document(&repo, Output::Served)?;
                    api::copy(&repo, Output::Served, &site).map(drop)
                }))
            }
            Api::Building(rustdoc) if rustdoc.is_finished() => {
                rustdoc.join().unwrap_or_else(|_| bail!("it panicked"))?;
                Api::Ready
            }
            unchanged => unchanged,
        };
        Ok(matches!(*state, Api::Ready).then_some(site))
    }
}
