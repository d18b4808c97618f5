//! One version of the configuration, as Karpenter's side needs it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    sync::Arc,
};

use super::price_list::configured_keys;
use crate::{
    Machines, Pacing, Result,
    cloud::{
        machines::{cloud_rules, topology_keys},
        version::Version,
    },
    config::{self, checked_pacing},
    model::labels::TopologyKeys,
};

pub(crate) struct Setup {
    version: Arc<Version>,
    pub(super) pacing: Pacing,
    pub(super) topology_keys: TopologyKeys,
    /// The label keys that can be declared with no account to ask.
    pub(super) configured_keys: BTreeSet<String>,
    /// The zones that the file names, each once. A type with no offerings is sold in these.
    pub(super) configured_zones: Vec<String>,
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
        version.joins.check_suit(&cloud_rules::<M>())?;
        let of_groups = config.node_groups.iter().flat_map(|group| &group.zone);
        let (zones, mut seen) = (
            config.karpenter.zones.iter().chain(of_groups),
            BTreeSet::new(),
        );
        Ok(Self {
            configured_zones: zones.filter(|zone| seen.insert(*zone)).cloned().collect(),
            configured_keys: configured_keys(config, topology_keys::<M>()),
            topology_keys: topology_keys::<M>(),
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
