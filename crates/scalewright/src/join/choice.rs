//! All `join` blocks of a file, and which of them a group or a class gets.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{CloudRules, Join};
use crate::{
    Error, ErrorKind, Result,
    cluster::{Cluster, bootstrap},
    config::{Config, GroupEntry, GroupJoin},
    text::{excerpt, suggest},
    yaml::ConfigError,
};

const DEFAULT: &str = "join";
const NAMED: &str = "joins.";

/// By the key at which each stands in the file.
#[derive(Default)]
pub(crate) struct Joins(BTreeMap<String, Arc<Join>>);

impl Joins {
    pub async fn load<P>(config: &Config<P>) -> Result<Self> {
        let mut joins = BTreeMap::new();
        for entry in config.join_blocks() {
            let join = Join::load(&config.path, entry).await?;
            joins.insert(entry.key.clone(), Arc::new(join));
        }
        Ok(Self(joins))
    }

    pub fn of_group<P>(&self, group: &GroupEntry<P>) -> Option<&Arc<Join>> {
        match &group.join {
            None => self.0.get(DEFAULT),
            Some(GroupJoin::Named(name)) => self.0.get(&format!("{NAMED}{name}")),
            Some(GroupJoin::Own(entry)) => self.0.get(&entry.key),
        }
    }

    /// A class only names a block. One that could write its own could read the provider's files.
    pub fn of_class(&self, name: Option<&str>) -> Result<Option<&Arc<Join>>> {
        let Some(name) = name else {
            return Ok(self.0.get(DEFAULT));
        };
        let found = self.0.get(&format!("{NAMED}{name}")).ok_or_else(|| {
            let problem = format!(
                "parameters.join: the provider's `joins` has no `{}`; {}",
                excerpt(name),
                suggest(name, Vec::from_iter(self.names()))
            );
            Error::new(ErrorKind::Invalid, problem)
        });
        found.map(Some)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|key| key.strip_prefix(NAMED))
    }

    pub fn has_named(&self) -> bool {
        self.names().next().is_some()
    }

    pub fn has_default(&self) -> bool {
        self.0.contains_key(DEFAULT)
    }

    pub async fn is_outdated(&self) -> bool {
        for join in self.0.values() {
            if join.is_outdated().await {
                return true;
            }
        }
        false
    }

    pub fn check_suit(&self, rules: &CloudRules) -> Result<(), ConfigError> {
        self.0.values().try_for_each(|join| join.check_suits(rules))
    }

    pub async fn check_permissions(&self, cluster: &Cluster) -> Result<()> {
        let minting = self.0.values().find(|join| join.makes_tokens());
        match cluster.api().filter(|_| minting.is_some()) {
            Some(api) => bootstrap::check_may_make_tokens(api).await,
            None => Ok(()),
        }
    }

    /// Fails if launches would fail now, which no read of the cloud shows. With `is_trial`, what
    /// needs a cluster that is not there is left unchecked. Returns what a person should know.
    pub async fn check(&self, cluster: &Cluster, is_trial: bool) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (key, join) in &self.0 {
            if is_trial && join.needs_cluster() && cluster.api().is_none() {
                notes.push(format!(
                    "`{key}` needs the cluster: pass --kubeconfig to check it"
                ));
            } else {
                let checked = join.check(cluster).await;
                checked.map_err(|error| error.during("every launch would fail"))?;
            }
            if !join.sets_provider_id() {
                notes.push(format!(
                    "`{key}` gives the kubelet no provider ID, so a cloud controller manager must set it"
                ));
            }
        }
        Ok(notes)
    }

    pub async fn hash_tokens(&self, hasher: &mut (impl Hasher + Send)) {
        for join in self.0.values() {
            let token = join.file_token().await.ok().flatten();
            token.as_ref().map(|token| token.expose()).hash(hasher);
        }
    }
}
