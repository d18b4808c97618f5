//! The policy in force, which follows its file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use tokio::{sync::watch, task::spawn_blocking};

use super::Expander;
use crate::{
    Error, ErrorKind, Result,
    config::{Reload, Reloader, Source},
};

/// Makes a policy from a file's bytes.
pub(crate) fn load<E: Expander>(path: &Path, bytes: &[u8]) -> Result<E> {
    E::new(crate::yaml::parse_own(path, bytes)?).map_err(|error| error.during(path.display()))
}

pub(super) struct Loaded<E> {
    /// Always holds the last good policy.
    pub policy: watch::Receiver<Arc<E>>,
    pub reloader: Arc<Reloader>,
}

impl<E: Expander> Loaded<E> {
    pub async fn from_file(path: PathBuf) -> Result<Self> {
        let source = Source::File(path);
        let bytes = source.read().await?;
        let (sender, policy) = watch::channel(load_aside(source.path(), &bytes).await?);
        let reloader = Reloader::new(source, bytes, Arc::new(Policy(sender)));
        Ok(Self { policy, reloader })
    }
}

struct Policy<E>(watch::Sender<Arc<E>>);

#[tonic::async_trait]
impl<E: Expander> Reload for Policy<E> {
    async fn switch(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.0.send_replace(load_aside(path, bytes).await?);
        Ok(())
    }
}

/// On another thread, so that a policy that is slow to make, or panics, holds up no call.
async fn load_aside<E: Expander>(path: &Path, bytes: &[u8]) -> Result<Arc<E>> {
    let (file, bytes) = (path.to_owned(), bytes.to_vec());
    let loaded = spawn_blocking(move || load(&file, &bytes).map(Arc::new)).await;
    loaded
        .map_err(|_| Error::new(ErrorKind::Other, "the policy panicked").during(path.display()))?
}
