//! One version of a provider's configuration, which every part of the program shares.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::Arc,
};

use serde::de::IgnoredAny;

use super::budget::Budgets;
use crate::{
    Result,
    config::{self, Config, Source},
    join::Joins,
    yaml::ConfigError,
};

pub(crate) struct Version {
    /// Without the provider's own blocks, which each part reads from `bytes` in its own types.
    pub config: Config<IgnoredAny>,
    pub bytes: Vec<u8>,
    pub joins: Joins,
    /// Rises with each reload.
    pub number: u64,
    /// The same in every version, since the cloud does not count afresh after a reload.
    pub budgets: Arc<Budgets>,
}

impl Version {
    pub async fn first(source: &Source) -> Result<Arc<Self>> {
        Self::load(source.path(), &source.read().await?, None).await
    }

    pub async fn load(path: &Path, bytes: &[u8], old: Option<&Self>) -> Result<Arc<Self>> {
        let (config, IgnoredAny) = config::parse_managed(path, bytes)?;
        Ok(Arc::new(Self {
            joins: Joins::load(&config).await?,
            config,
            bytes: bytes.to_vec(),
            number: old.map_or(0, |old| old.number + 1),
            budgets: old.map(|old| old.budgets.clone()).unwrap_or_default(),
        }))
    }

    pub fn path(&self) -> &Path {
        &self.config.path
    }

    /// Changes with the file, with the join token and with `launch`.
    pub async fn join_revision(&self, launch: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.number, launch).hash(&mut hasher);
        self.joins.hash_tokens(&mut hasher).await;
        hasher.finish()
    }

    /// Refuses the few changes that cannot take effect while the provider runs.
    pub fn check_can_follow(&self, old: &Self) -> Result<(), ConfigError> {
        let (old, new) = (&old.config, &self.config);
        let (key, then) = if old.cluster != new.cluster {
            // The name is in every machine's marks, so an edit in passing would disown them all.
            let problem = format!(
                "the name cannot change from `{}` while the provider runs: change it back, or restart to disown its machines",
                old.cluster
            );
            return Err(ConfigError::new(&new.path, None, "cluster", problem));
        } else if old.native_groups != new.native_groups {
            ("nativeGroups", "restart")
        } else if old.has_own_account() != new.has_own_account() {
            let problem = "whether the provider has an account of its own cannot change while it \
                           runs: change it back, or restart";
            return Err(ConfigError::new(&new.path, None, "credentials", problem));
        } else if old.gpu_label != new.gpu_label {
            (
                "gpuLabel",
                "restart the provider and then Cluster Autoscaler, which reads it once",
            )
        } else {
            return Ok(());
        };
        let problem =
            format!("this cannot change while the provider runs: change it back, or {then}");
        Err(ConfigError::new(&new.path, None, key, problem))
    }
}
