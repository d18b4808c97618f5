//! Keeps other clusters' groups out of the list.

use std::collections::{BTreeMap, HashMap};

use scalewright::{Error, Result};

use super::{
    ManagedGroups,
    model::Group,
    ownership::{Found, Owner},
};
use crate::{Discovery, api::Zone};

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
    pub(super) async fn only_ours<'a>(
        &self,
        mut groups: Vec<(Zone<'a>, Group)>,
        named: &[String],
    ) -> Result<Vec<(Zone<'a>, Group)>> {
        let mut all = Vec::new();
        for (zone, group) in &groups {
            if let Some(rule) = self.rule(&group.name) {
                all.push(Found {
                    name: &group.name,
                    prefix: &rule.name_prefix,
                    labels: self.instance_labels(*zone, group).await?,
                });
            }
        }
        let mut last = self.owners.lock().await;
        let mut owners = HashMap::new();
        for found in &all {
            let name = found.name.to_owned();
            let mut owner = found.owner(&self.cluster, &all);
            let was_ours = last.as_ref().and_then(|last| last.get(&name)) == Some(&Owner::Us);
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
            owners.insert(name, owner);
        }
        groups.retain(|(_, group)| {
            owners
                .get(&group.name)
                .is_none_or(|owner| *owner == Owner::Us)
        });
        *last = Some(owners);
        Ok(groups)
    }

    pub(super) async fn is_left_alone(&self, name: &str) -> bool {
        let owners = self.owners.lock().await;
        let owner = owners.as_ref().and_then(|owners| owners.get(name));
        owner.is_some_and(|owner| *owner != Owner::Us)
    }

    async fn instance_labels(
        &self,
        zone: Zone<'_>,
        group: &Group,
    ) -> Result<BTreeMap<String, String>> {
        let mut labels = match self.shape(zone, group).await {
            Ok(shape) => shape.labels,
            Err(error) if error.kind().is_retried() => return Err(error),
            // `describe` reports it.
            Err(_) => BTreeMap::new(),
        };
        labels.extend(group.all_instances_config.properties.labels.clone());
        Ok(labels)
    }
}
