//! Which of the cloud's groups are served, and as what.

use std::{collections::HashSet, sync::Arc};

use super::Known;
use crate::{
    Error, NodeGroup,
    autoscaler::{Group, Groups, group::Bounds, resolve::managed_group},
    model::labels::TopologyKeys,
};

impl Known {
    pub(super) fn exists(&self, id: &str) -> bool {
        self.tracked.contains_key(id) && !self.gone.contains(id)
    }

    /// The newest bounds. A group that has none may not grow.
    pub(super) fn bounds(&self, group: &NodeGroup) -> Bounds {
        let entry = self.config.group(&group.id);
        let discovered = group.bounds.map(|(min, max)| Bounds { min, max });
        entry.map(Bounds::of).or(discovered).unwrap_or_default()
    }

    /// The groups that left the configuration with members, and that are not discovered either.
    pub(super) fn frozen(&self) -> impl Iterator<Item = &NodeGroup> {
        let entries = self.config.node_groups.iter();
        let configured: HashSet<_> = entries.map(|entry| &entry.id).collect();
        let once_configured = self.tracked.values().filter(|it| it.was_configured);
        (once_configured.map(|tracked| tracked.ledger.latest())).filter(move |it| {
            self.exists(&it.id)
                && it.target > 0
                && it.bounds.is_none()
                && !configured.contains(&it.id)
        })
    }

    pub(super) fn zone_of(&self, id: &str) -> Option<&str> {
        let in_cloud = || self.tracked.get(id)?.ledger.latest().zone.as_deref();
        in_cloud().or_else(|| self.config.group(id)?.zone.as_deref())
    }

    /// The groups to serve, and what is wrong with any.
    pub(super) fn resolve(&self, topology_keys: TopologyKeys) -> Groups {
        let mut groups = Groups::new(&self.config.gpu_label);
        for (id, tracked) in self.tracked.iter().filter(|(id, _)| self.exists(id)) {
            let managed = tracked.ledger.latest();
            let group = managed_group(&self.config, managed, topology_keys);
            let group = group.unwrap_or_else(|problem| {
                let problem = Error::from(problem);
                groups.problems.push(problem.clone());
                self.despite(problem, managed)
            });
            (groups.by_id).extend(group.map(|group| (id.clone(), Arc::new(group))));
        }
        for managed in self.frozen() {
            let frozen = Arc::new(Group::frozen(&managed.id, managed.target));
            groups.by_id.insert(managed.id.clone(), frozen);
        }
        groups.problems.extend(self.missing_groups());
        groups
    }

    /// What can be served of a group that has a problem. One that was good stays as it was, unless
    /// it can do without the part that is wrong.
    fn despite(&self, problem: Error, managed: &NodeGroup) -> Option<Group> {
        let last = self
            .groups
            .as_ref()
            .and_then(|it| it.by_id.get(&managed.id));
        let last_good = last
            .filter(|it| it.fault.is_none())
            .map(|it| Group::clone(it));
        match self.config.group(&managed.id) {
            Some(entry) => last_good.or_else(|| {
                let (hold, group) = (managed.hold.clone(), Group::of(entry, Err(problem)));
                Some(Group { hold, ..group })
            }),
            None => self.without_template(managed).or(last_good),
        }
    }

    /// A discovered group that has members needs no template: the autoscaler copies one of its Nodes.
    fn without_template(&self, managed: &NodeGroup) -> Option<Group> {
        let mut managed = (managed.target > 0).then(|| managed.clone())?;
        managed.instance_type = None;
        managed_group(&self.config, &managed, TopologyKeys::default()).ok()?
    }

    fn missing_groups(&self) -> impl Iterator<Item = Error> {
        let may_be_in_gap = |id: &str| match self.zone_of(id) {
            None if self.gaps.zones().next().is_some() => true,
            zone => self.gaps.of_group(id, zone).is_some(),
        };
        let is_missing =
            move |id| self.asked.contains(id) && !self.exists(id) && !may_be_in_gap(id);
        let entries = self.config.node_groups.iter();
        (entries.filter(move |entry| is_missing(entry.id.as_str()))).map(|entry| {
            let problem = format!(
                "the cloud has no group `{}` that can be scaled: create it, or correct the ID",
                entry.id
            );
            entry.mistake(&self.config.path, "id", problem).into()
        })
    }
}
