//! Keeps other clusters' groups out of the list.

use std::collections::HashMap;

use scalewright::{Error, Result};

use super::{
    Listed, ManagedGroups,
    ownership::{Found, Neighbours, Owner},
};
use crate::Discovery;

/// What is known of each group that a prefix matches, and whose it is.
pub type Owners = HashMap<String, (Found, Owner)>;

impl Discovery {
    fn matches(&self, name: &str) -> bool {
        let starts_with = |prefix: &String| name.starts_with(prefix);
        starts_with(&self.name_prefix) && !self.except.iter().any(starts_with)
    }
}

impl ManagedGroups {
    pub(super) fn rule(&self, name: &str) -> Option<&Discovery> {
        let mut rules = self.compute.settings.discover.iter();
        rules.find(|rule| rule.matches(name))
    }

    /// A doubt fails the first list, while someone is watching. A group that turns up later is
    /// left alone, so that another cluster cannot stop this one.
    ///
    /// A group that could not be read, but `may_exist`, counts as it last did. It may be what shows
    /// that the rest are another cluster's.
    pub(super) async fn only_ours<'a>(
        &self,
        mut groups: Vec<Listed<'a>>,
        named: &[String],
        may_exist: impl Fn(&str) -> bool,
    ) -> Result<Vec<Listed<'a>>> {
        let mut last = self.owners.lock().await;
        let mut all = HashMap::new();
        for (name, (found, _)) in last.iter().flatten().filter(|(name, _)| may_exist(name)) {
            all.insert(name.clone(), found.clone());
        }
        let fresh = Vec::from_iter(groups.iter().filter_map(|listed| self.found(listed)));
        all.extend(fresh.iter().map(|it| (it.name.clone(), it.clone())));
        let neighbours = Neighbours::among(all.values());

        let mut owners = last.clone().unwrap_or_default();
        owners.retain(|name, _| all.contains_key(name));
        for found in fresh {
            let name = found.name.clone();
            let mut owner = found.owner(&self.cluster, &neighbours);
            let was_ours = matches!(owners.get(&name), Some((_, Owner::Us)));
            match owner {
                _ if named.contains(&name) => owner = Owner::Us,
                Owner::Us => {}
                Owner::Unclear if was_ours => owner = Owner::Us,
                Owner::Unclear if last.is_none() => {
                    return Err(Error::invalid(found.doubt(&self.cluster)));
                }
                Owner::Unclear => self.warnings.warn(found.doubt(&self.cluster)),
                Owner::Another => {
                    let problem = "its labels name another cluster";
                    let message = format!("the group {name} is left alone: {problem}");
                    self.warnings.warn(message);
                }
            }
            owners.insert(name, (found, owner));
        }
        groups.retain(|listed| !is_anothers(&owners, &listed.group.name));
        *last = Some(owners);
        Ok(groups)
    }

    pub(super) async fn is_left_alone(&self, name: &str) -> bool {
        let owners = self.owners.lock().await;
        owners.as_ref().is_some_and(|all| is_anothers(all, name))
    }

    fn found(&self, Listed { group, shape, .. }: &Listed<'_>) -> Option<Found> {
        let rule = self.rule(&group.name)?;
        let mut labels = shape.labels.clone();
        labels.extend(group.all_instances_config.properties.labels.clone());
        Some(Found {
            name: group.name.clone(),
            prefix: rule.name_prefix.clone(),
            labels,
        })
    }
}

fn is_anothers(owners: &Owners, name: &str) -> bool {
    owners.get(name).is_some_and(|(_, it)| *it != Owner::Us)
}
