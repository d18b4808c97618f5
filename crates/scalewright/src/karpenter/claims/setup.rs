//! One version of the configuration, as Karpenter's side needs it.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use crate::{
    Machines, Pacing, Result,
    cloud::version::Version,
    config::{self, checked_pacing},
};

pub(crate) struct Setup {
    version: Arc<Version>,
    pub(super) pacing: Pacing,
}

impl Deref for Setup {
    type Target = Version;

    fn deref(&self) -> &Version {
        &self.version
    }
}

impl Setup {
    /// `previous` is the version in force, if there is one.
    pub(super) fn new<M: Machines>(
        version: &Arc<Version>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let config = &version.config;
        let must_stand_alone = match previous {
            Some(previous) => check_settings::<M>(previous).is_ok(),
            // Otherwise Cluster Autoscaler's side has read them, or only a Secret completes them.
            None => !config.has_own_account() && config.karpenter.secret_settings.is_empty(),
        };
        if must_stand_alone {
            check_settings::<M>(version)?;
        }
        Ok(Self {
            pacing: checked_pacing(config, M::pacing())?,
            version: version.clone(),
        })
    }
}

/// Whether the settings are sound as they stand, with no key from a Secret.
fn check_settings<M: Machines>(version: &Version) -> Result<()> {
    config::settings::<M::Settings>(version.path(), &version.bytes, &BTreeMap::new())?;
    Ok(())
}
