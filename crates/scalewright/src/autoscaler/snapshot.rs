//! Each group's target and instances, exactly as Cluster Autoscaler is told them.

use std::collections::{BTreeMap, HashMap};

use crate::{Error, State};

/// Names one instance for as long as it is listed, also when its ID changes. Older is smaller.
pub(super) type Key = u64;

const PLACEHOLDER: &str = "scalewright://pending/";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Instance {
    pub id: String,
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Status {
    Creating,
    Failed(Error),
    Running,
    Deleting,
}

impl From<&State> for Status {
    fn from(state: &State) -> Self {
        match state {
            State::Creating => Self::Creating,
            State::Running | State::Stopped => Self::Running,
            State::Deleting => Self::Deleting,
            State::Failed(error) => Self::Failed(error.clone()),
        }
    }
}

impl Instance {
    /// Whether it counts towards the target.
    pub(super) fn counts(&self) -> bool {
        self.status != Status::Deleting
    }
}

/// The ID of a launch that has no machine yet.
pub(crate) fn placeholder(group: &str, name: &str) -> String {
    format!("{PLACEHOLDER}{group}/{name}")
}

/// The group and the name in a placeholder's ID.
pub(crate) fn parse_placeholder(id: &str) -> Option<(&str, &str)> {
    id.strip_prefix(PLACEHOLDER)?.rsplit_once('/')
}

#[derive(Default)]
pub(crate) struct Snapshot {
    groups: HashMap<String, Listed>,
    places: HashMap<String, (String, Key)>,
}

#[derive(Default)]
struct Listed {
    target: u32,
    instances: BTreeMap<Key, Instance>,
}

impl Snapshot {
    pub fn target(&self, group: &str) -> u32 {
        self.groups.get(group).map_or(0, |listed| listed.target)
    }

    pub fn instances(&self, group: &str) -> Vec<Instance> {
        let listed = self.groups.get(group);
        listed
            .map(|listed| listed.instances.values().cloned().collect())
            .unwrap_or_default()
    }

    /// The groups that list an instance.
    pub(super) fn groups(&self) -> impl Iterator<Item = &str> {
        let listing = self
            .groups
            .iter()
            .filter(|(_, it)| !it.instances.is_empty());
        listing.map(|(id, _)| id.as_str())
    }

    /// A placeholder names its group even once it is unlisted, since the autoscaler caches it.
    pub fn group_of(&self, id: &str) -> Option<String> {
        let listed = self.places.get(id).map(|(group, _)| group.as_str());
        listed
            .or_else(|| Some(parse_placeholder(id)?.0))
            .map(str::to_owned)
    }

    pub(super) fn find(&self, group: &str, id: &str) -> Option<(Key, &Instance)> {
        let (_, key) = self.places.get(id).filter(|(owner, _)| owner == group)?;
        Some((*key, self.groups.get(group)?.instances.get(key)?))
    }

    /// Lists or updates an instance, and moves the target to match. An ID is listed only once.
    pub(super) fn put(&mut self, group: &str, key: Key, instance: Instance) {
        self.remove(group, key);
        if let Status::Failed(error) = &instance.status {
            crate::metrics::launch_failed(group, &instance.id, error);
        }
        if let Some((other_group, other_key)) = self.places.get(&instance.id).cloned() {
            self.remove(&other_group, other_key);
        }
        self.places
            .insert(instance.id.clone(), (group.to_owned(), key));
        let listed = self.groups.entry(group.to_owned()).or_default();
        listed.target += u32::from(instance.counts());
        listed.instances.insert(key, instance);
    }

    pub(super) fn remove(&mut self, group: &str, key: Key) {
        if let Some(listed) = self.groups.get_mut(group)
            && let Some(instance) = listed.instances.remove(&key)
        {
            listed.target = listed.target.saturating_sub(instance.counts().into());
            self.places.remove(&instance.id);
        }
    }

    /// Replaces a whole group, for a cloud that states the target itself.
    pub(super) fn replace(
        &mut self,
        group: &str,
        target: u32,
        instances: impl IntoIterator<Item = Instance>,
    ) {
        for instance in self
            .groups
            .remove(group)
            .unwrap_or_default()
            .instances
            .values()
        {
            self.places.remove(&instance.id);
        }
        for (key, instance) in (0..).zip(instances) {
            self.put(group, key, instance);
        }
        self.groups.entry(group.to_owned()).or_default().target = target;
    }
}
