//! The configuration file. Karpenter has no Refresh, so its calls look for changes themselves.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::time::{Instant, timeout};
use tracing::{error, info};

use crate::{
    Error, ErrorKind, Machines, Pacing, Result,
    config::{self, Config},
    groups::{Source, check_needs_no_restart, checked_pacing},
    join::Join,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A hung file system must not hold a call for long.
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

/// One version of the file.
pub(super) struct Setup {
    pub config: Config<IgnoredAny>,
    /// Each account reads the provider's settings from these anew.
    pub bytes: Vec<u8>,
    pub pacing: Pacing,
    pub join: Option<Arc<Join>>,
    /// Tells a newer version from an older one.
    pub loaded: Instant,
}

impl Setup {
    async fn load<M: Machines>(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let (config, IgnoredAny) = config::parse_native(path, &bytes)?;
        Ok(Self {
            pacing: checked_pacing(&config, M::pacing())?,
            join: Join::load(&config).await?,
            loaded: Instant::now(),
            config,
            bytes,
        })
    }

    /// Whether the settings are sound as they stand, with no key from a Secret.
    fn check_settings<M: Machines>(&self) -> Result<()> {
        config::settings::<M::Settings>(&self.config.path, &self.bytes, &BTreeMap::new())?;
        Ok(())
    }
}

pub(super) struct Reloader {
    source: Source,
    current: Mutex<Arc<Setup>>,
    last_check: tokio::sync::Mutex<Check>,
}

struct Check {
    at: Instant,
    /// Already logged, so that a broken file is reported once.
    problem: Option<Error>,
}

impl Reloader {
    pub async fn load<M: Machines>(source: Source, bytes: Vec<u8>) -> Result<Self> {
        let setup = Setup::load::<M>(source.path(), bytes).await?;
        // Otherwise Cluster Autoscaler's side has read them, or only a Secret completes them.
        if !setup.config.has_own_account() && setup.config.karpenter.secret_settings.is_empty() {
            setup.check_settings::<M>()?;
        }
        Ok(Self {
            source,
            current: Mutex::new(Arc::new(setup)),
            last_check: tokio::sync::Mutex::new(Check {
                at: Instant::now(),
                problem: None,
            }),
        })
    }

    /// A check that is under way gets the benefit of the doubt.
    pub fn is_ok(&self) -> bool {
        let check = self.last_check.try_lock();
        !check.is_ok_and(|check| check.problem.is_some())
    }

    pub fn current(&self) -> Arc<Setup> {
        self.current.lock().clone()
    }

    /// The newest good version. While one call checks the file, the others go on with the last.
    pub async fn latest<M: Machines>(&self) -> Arc<Setup> {
        if let Ok(mut check) = self.last_check.try_lock()
            && check.at.elapsed() >= CHECK_INTERVAL
        {
            let timed_out = |_| Err(Error::new(ErrorKind::Other, "loading timed out"));
            let reloaded = timeout(CHECK_TIMEOUT, self.reload::<M>()).await;
            let problem = reloaded.unwrap_or_else(timed_out).err();
            if let Some(error) = problem.as_ref().filter(|_| problem != check.problem) {
                error!("keeping the last good configuration for Karpenter: {error}");
            }
            (check.at, check.problem) = (Instant::now(), problem);
        }
        self.current()
    }

    async fn reload<M: Machines>(&self) -> Result<()> {
        let (old, bytes) = (self.current(), self.source.read().await?);
        let join_changed = match &old.join {
            Some(join) => join.is_outdated().await,
            None => false,
        };
        if bytes == old.bytes && !join_changed {
            return Ok(());
        }
        let new = Setup::load::<M>(self.source.path(), bytes).await?;
        check_needs_no_restart(&old.config, &new.config)?;
        if old.check_settings::<M>().is_ok() {
            new.check_settings::<M>()?;
        }
        *self.current.lock() = Arc::new(new);
        info!(file = %self.source.path().display(), "loaded the changed configuration for Karpenter");
        Ok(())
    }
}
