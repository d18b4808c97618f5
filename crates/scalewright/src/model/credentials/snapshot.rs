//! The contents of the credential files at one moment.
//!
//! The kit checks which account they reach, and then a whole call uses just those. A file that is
//! swapped in between cannot send the call to another account.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Credential, Secret};
use crate::Result;

tokio::task_local! {
    static HELD: Snapshot;
}

#[derive(Clone)]
pub(crate) struct Snapshot(Arc<[(PathBuf, Result<Secret>)]>);

impl Snapshot {
    pub async fn take(credentials: impl Iterator<Item = &Credential>) -> Self {
        let mut files = Vec::new();
        for credential in credentials {
            if let Some(path) = credential.path() {
                files.push((path.to_owned(), credential.read().await));
            }
        }
        Self(files.into())
    }

    /// Runs `work` with these contents in place of the files'.
    pub fn scope<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        HELD.scope(self.clone(), work)
    }

    fn texts(&self) -> impl Iterator<Item = Option<&str>> {
        (self.0.iter()).map(|(_, read)| read.as_ref().ok().map(Secret::expose))
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

pub(super) fn held(path: &Path) -> Option<Result<Secret>> {
    let find = |held: &Snapshot| {
        let (_, read) = held.0.iter().find(|(file, _)| file == path)?;
        Some(read.clone())
    };
    HELD.try_with(find).ok().flatten()
}
