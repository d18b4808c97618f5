//! The policy in force, which follows its file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::{sync::watch, task::spawn_blocking, time::sleep};
use tracing::{error, info};

use super::Expander;
use crate::{Error, ErrorKind, Result, config, groups::Source};

const RELOAD_INTERVAL: Duration = Duration::from_secs(1);

/// Makes a policy from a file's bytes.
pub(crate) fn load<E: Expander>(path: &Path, bytes: &[u8]) -> Result<E> {
    E::new(config::parse_own(path, bytes)?).map_err(|error| error.during(path.display()))
}

pub(super) struct Loaded<E> {
    source: Source,
    bytes: Vec<u8>,
    policy: watch::Sender<Arc<E>>,
    is_current: watch::Sender<bool>,
}

impl<E: Expander> Loaded<E> {
    pub async fn from_file(path: PathBuf) -> Result<Self> {
        let source = Source::File(path);
        let bytes = source.read().await?;
        let policy = watch::Sender::new(load_aside(&source, &bytes).await?);
        Ok(Self {
            source,
            bytes,
            policy,
            is_current: watch::Sender::new(true),
        })
    }

    /// Always holds the last good policy.
    pub fn policy(&self) -> watch::Receiver<Arc<E>> {
        self.policy.subscribe()
    }

    /// False while the file is refused.
    pub fn is_current(&self) -> watch::Receiver<bool> {
        self.is_current.subscribe()
    }

    /// Reloads for ever. Calls are rare, so waiting for one would hide a mistake until a scale-up.
    pub async fn follow(mut self) {
        let mut reported = None;
        loop {
            sleep(RELOAD_INTERVAL).await;
            let problem = self.reload().await.err();
            if let Some(error) = &problem
                && problem != reported
            {
                error!("keeping the last good configuration: {error}");
            }
            self.is_current.send_replace(problem.is_none());
            reported = problem;
        }
    }

    async fn reload(&mut self) -> Result<()> {
        let bytes = self.source.read().await?;
        if bytes != self.bytes {
            let policy = load_aside(&self.source, &bytes).await?;
            self.policy.send_replace(policy);
            self.bytes = bytes;
            info!(file = %self.source.path().display(), "loaded the changed configuration");
        }
        Ok(())
    }
}

/// On another thread, so that a policy that is slow to make, or panics, holds up no call.
async fn load_aside<E: Expander>(source: &Source, bytes: &[u8]) -> Result<Arc<E>> {
    let (path, bytes) = (source.path().to_owned(), bytes.to_vec());
    let loaded = spawn_blocking(move || load(&path, &bytes).map(Arc::new)).await;
    loaded.map_err(|_| {
        Error::new(ErrorKind::Other, "the policy panicked").during(source.path().display())
    })?
}
