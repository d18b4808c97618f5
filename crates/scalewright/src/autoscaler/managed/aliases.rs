//! The other IDs by which members are known.

use std::{collections::HashMap, sync::Arc};

use crate::{NodeGroup, State};

/// Each member that has aliases, under those and under its ID.
#[derive(Default)]
pub(super) struct Aliases(HashMap<String, Arc<Known>>);

struct Known {
    group: String,
    id: String,
    running: bool,
}

impl Aliases {
    pub fn add(&mut self, group: &NodeGroup) {
        for member in &group.members {
            if member.id.is_empty() || member.aliases.is_empty() {
                continue;
            }
            let known = Arc::new(Known {
                group: group.id.clone(),
                id: member.id.clone(),
                running: member.state == State::Running,
            });
            let names = member.aliases.iter().chain([&member.id]);
            let names = names.filter(|name| !name.is_empty());
            self.0
                .extend(names.map(|name| (name.clone(), known.clone())));
        }
    }

    pub fn group_of(&self, alias: &str) -> Option<&str> {
        self.0.get(alias).map(|known| known.group.as_str())
    }

    /// The member that a Node claims to be. If that member runs under another provider ID, the
    /// claim is stale or false, and believing it would delete a machine that nobody drained.
    pub fn member_for_node(&self, alias: &str, provider_id: &str) -> Option<&str> {
        let known = self.0.get(alias)?;
        (provider_id.is_empty() || !known.running).then_some(known.id.as_str())
    }
}
