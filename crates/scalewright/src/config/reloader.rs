//! Follows the configuration file, for every part of a program at once.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep, timeout_at},
};
use tracing::{error, info};

use super::Source;
use crate::{Error, ErrorKind, Result};

const INTERVAL: Duration = Duration::from_secs(1);
/// Refresh must answer well within its deadline, even from a hung file system.
const TIMEOUT: Duration = Duration::from_secs(3);

#[tonic::async_trait]
pub(crate) trait Reload: Send + Sync {
    /// Switches the whole program to a new version of the file, or changes nothing.
    async fn switch(&self, path: &Path, bytes: &[u8]) -> Result<()>;

    /// Whether a file that the configuration names, and that was loaded with it, has changed.
    async fn other_files_changed(&self) -> bool {
        false
    }
}

pub(crate) struct Reloader {
    source: Source,
    program: Arc<dyn Reload>,
    last: Mutex<Check>,
    is_refused: AtomicBool,
}

struct Check {
    at: Instant,
    /// The version in force.
    bytes: Vec<u8>,
    /// Already logged, so that a broken file is reported once.
    problem: Option<Error>,
}

impl Reloader {
    pub fn new(source: Source, bytes: Vec<u8>, program: Arc<dyn Reload>) -> Arc<Self> {
        Arc::new(Self {
            source,
            program,
            last: Mutex::new(Check {
                at: Instant::now(),
                bytes,
                problem: None,
            }),
            is_refused: AtomicBool::new(false),
        })
    }

    /// False while the file is refused, and the last good version is in force.
    pub fn is_ok(&self) -> bool {
        !self.is_refused.load(Ordering::Relaxed)
    }

    /// Loads the file if it has changed.
    pub async fn check(&self) {
        let deadline = Instant::now() + TIMEOUT;
        if let Ok(mut last) = timeout_at(deadline, self.last.lock()).await {
            self.load(&mut last, deadline).await;
        }
    }

    /// Like `check`, at most once a second. While one caller checks, the others go on.
    pub async fn check_if_due(&self) {
        if let Ok(mut last) = self.last.try_lock()
            && last.at.elapsed() >= INTERVAL
        {
            self.load(&mut last, Instant::now() + TIMEOUT).await;
        }
    }

    /// Checks for ever, for a program whose calls are too rare to show a mistake in time.
    pub async fn follow(self: Arc<Self>) {
        loop {
            sleep(INTERVAL).await;
            self.check().await;
        }
    }

    async fn load(&self, last: &mut Check, deadline: Instant) {
        let path = self.source.path();
        let attempt = async {
            let bytes = self.source.read().await?;
            if bytes != last.bytes || self.program.other_files_changed().await {
                self.program.switch(path, &bytes).await?;
                last.bytes = bytes;
                info!(file = %path.display(), "loaded the changed configuration");
            }
            Ok(())
        };
        let timed_out =
            |_| Err(Error::new(ErrorKind::Other, "loading timed out").during(path.display()));
        let attempt = timeout_at(deadline, attempt).await;
        let problem = attempt.unwrap_or_else(timed_out).err();
        if let Some(error) = problem.as_ref().filter(|_| problem != last.problem) {
            error!("keeping the last good configuration: {error}");
        }
        self.is_refused.store(problem.is_some(), Ordering::Relaxed);
        (last.at, last.problem) = (Instant::now(), problem);
    }
}
