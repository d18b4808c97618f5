//! What the autoscaler is told: the cloud's last list, plus our own writes.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use crate::cloud::Machine;

/// Far longer than the autoscaler goes on naming a deleted instance from its caches.
const REMEMBER_DELETED: Duration = Duration::from_secs(3600);

// ANCHOR: snapshot
/// Both maps are keyed by provider ID.
#[derive(Default)]
pub struct Snapshot {
    /// Everything that counts towards a group's target.
    members: BTreeMap<String, Member>,
    /// What we deleted, so that neither a retry nor a late list counts it again.
    deleted: BTreeMap<String, Member>,
}

pub struct Member {
    pub group: String,
    pub state: State,
    /// When it entered the map that holds it.
    since: Instant,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Booting,
    Running,
    /// A placeholder: asked for, but the cloud had no machine to give.
    OutOfStock,
}
// ANCHOR_END: snapshot

impl Snapshot {
    // ANCHOR: merge
    /// Takes in a list that was asked for at `asked`, and may be `lag` older than that.
    pub fn merge(&mut self, list: BTreeMap<String, Machine>, asked: Instant, lag: Duration) {
        let age = |member: &Member| asked.saturating_duration_since(member.since);

        // The cloud never lists a placeholder, and may not list a new machine yet.
        self.members.retain(|id, member| {
            list.contains_key(id) || member.state == State::OutOfStock || age(member) <= lag
        });
        for (id, machine) in list {
            // It may also still list a machine that we deleted.
            if !self.deleted.contains_key(&id) {
                let state = if machine.running {
                    State::Running
                } else {
                    State::Booting
                };
                self.record(id, &machine.group, state);
            }
        }
        self.deleted
            .retain(|_, member| age(member).saturating_sub(lag) < REMEMBER_DELETED);
    }
    // ANCHOR_END: merge

    /// Adds a member, or updates its state.
    pub fn record(&mut self, id: String, group: &str, state: State) {
        let new = || Member {
            group: group.to_owned(),
            state,
            since: Instant::now(),
        };
        self.members.entry(id).or_insert_with(new).state = state;
    }

    /// Takes a member out of its group's target. A second time changes nothing.
    pub fn remove(&mut self, id: &str) {
        if let Some((id, member)) = self.members.remove_entry(id) {
            let since = Instant::now();
            self.deleted.insert(id, Member { since, ..member });
        }
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.members.get(id)
    }

    pub fn was_deleted_from(&self, group: &str, id: &str) -> bool {
        self.deleted
            .get(id)
            .is_some_and(|member| member.group == group)
    }

    pub fn members(&self, group: &str) -> impl Iterator<Item = (&String, State)> {
        self.members
            .iter()
            .filter(move |(_, member)| member.group == group)
            .map(|(id, member)| (id, member.state))
    }

    /// The target is counted, never stored, so it cannot disagree with the instances.
    pub fn target(&self, group: &str) -> i32 {
        self.members(group).count().try_into().unwrap_or(i32::MAX)
    }
}
