//! The zone of each group. A group's ID is its name alone, and to ask every zone for it would let
//! one zone's outage stop them all.

use std::collections::{BTreeSet, HashMap};

use super::model::Group;
use crate::api::Zone;

/// By name. A group that is gone keeps its last zone, which is the one to say so.
#[derive(Clone, Default)]
pub struct Homes(HashMap<String, BTreeSet<String>>);

impl Homes {
    /// Takes in the zones that have answered. The others keep what they had.
    pub fn update(&mut self, listed: &[(Zone<'_>, Vec<Group>)]) {
        let has_answered = |name: &String| listed.iter().any(|(zone, _)| zone.name == name);
        let mut found = HashMap::<_, Vec<_>>::new();
        for (zone, groups) in listed {
            for group in groups {
                let zones = found.entry(&group.name).or_default();
                zones.push(zone.name.to_owned());
            }
        }
        for (name, zones) in found {
            let homes = self.0.entry(name.clone()).or_default();
            homes.retain(|home| !has_answered(home));
            homes.extend(zones);
        }
    }

    /// Those of `zones` that had a group of this name.
    pub fn of<'a>(&self, name: &str, zones: impl Iterator<Item = Zone<'a>>) -> Vec<Zone<'a>> {
        let homes = self.0.get(name);
        let is_home = |zone: &Zone| homes.is_some_and(|homes| homes.contains(zone.name));
        zones.filter(is_home).collect()
    }
}
