//! Every launch and machine of one account, and every decision about them.
//!
//! The ledger always holds the newest knowledge. Its snapshot is what Cluster Autoscaler is told:
//! our own work is copied there at once (`show`), and everything else at Refresh (`publish`).
//! Nothing here does I/O or reads a clock.

mod agenda;
mod bounds;
mod launches;
mod member;
mod news;
mod removals;

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use tokio::time::Instant;

use self::{
    agenda::Agenda,
    member::{Member, Phase},
};
pub(super) use self::{launches::Order, removals::Verdict};
use crate::{
    Error, ErrorKind, State,
    autoscaler::{Snapshot, group::Bounds, snapshot::Key},
    cloud::parts::{Gaps, Unseen},
    cluster::Term,
};

pub(super) struct Ledger {
    pub snapshot: Snapshot,
    pub list_lag: Duration,
    /// Of the groups in the configuration.
    pub zones: HashMap<String, String>,
    /// What the last list lacked.
    pub gaps: Gaps,
    cluster: String,
    members: BTreeMap<Key, Member>,
    next_key: Key,
    /// The newest member whose name has been compared with the others'.
    names_compared_to: Key,
    /// Members that have a machine, by its provider ID.
    by_id: HashMap<String, Key>,
    /// Members that this process launched, by the launch's name.
    by_name: HashMap<String, Key>,
    /// Machines that are gone, by provider ID: lists and repeated deletes may still name them.
    departed: HashMap<String, Vec<Departed>>,
    /// Failed launches that were cancelled, by name, and when. A create in several steps may have
    /// left a machine that no list has shown yet.
    abandoned: HashMap<String, Instant>,
    launches: Agenda,
    removals: Agenda,
    /// Of the groups in the configuration.
    bounds: HashMap<String, Bounds>,
    /// How many more creates each group may send. An entry goes when the count may have fallen.
    room: HashMap<String, usize>,
    term: Option<Term>,
    /// The lists of this term that must show all of the last writer's machines.
    settled_lists: u32,
    unseen: Unseen,
}

struct Departed {
    name: String,
    group: String,
    at: Instant,
}

impl Ledger {
    pub fn new(cluster: &str, list_lag: Duration) -> Self {
        Self {
            snapshot: Snapshot::default(),
            list_lag,
            zones: HashMap::new(),
            gaps: Gaps::default(),
            cluster: cluster.to_owned(),
            members: BTreeMap::new(),
            next_key: 0,
            names_compared_to: 0,
            by_id: HashMap::new(),
            by_name: HashMap::new(),
            departed: HashMap::new(),
            abandoned: HashMap::new(),
            launches: Agenda::default(),
            removals: Agenda::default(),
            bounds: HashMap::new(),
            room: HashMap::new(),
            term: None,
            settled_lists: 0,
            unseen: Unseen::default(),
        }
    }

    /// Drops the unsent work of an earlier term: another process has written since, or does now.
    pub fn set_term(&mut self, term: Option<Term>) {
        if std::mem::replace(&mut self.term, term) == term {
            return;
        }
        (self.settled_lists, self.unseen) = Default::default();
        let why = "the provider lost its Lease";
        for key in Vec::from_iter(self.members.keys().copied()) {
            if self.launches.contains(key) {
                self.cancel(key, why);
            }
            self.take_back_removal(key, Error::new(ErrorKind::Unavailable, why));
        }
    }

    pub fn zone_of(&self, group: &str) -> Option<&str> {
        self.zones.get(group).map(String::as_str)
    }

    fn gap_of(&self, group: &str) -> Option<&Error> {
        self.gaps.of_group(group, self.zone_of(group))
    }

    pub fn has_machine(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    /// Whether this process asked for the member's machine.
    pub fn launched(&self, key: Key) -> bool {
        (self.members.get(&key)).is_some_and(|member| member.launch.is_some())
    }

    /// The provider IDs of the machines that run.
    pub fn running(&self) -> Vec<String> {
        let machines = self.members.values().filter_map(Member::existing);
        let running = machines.filter(|it| it.machine.state == State::Running);
        running.map(|it| it.machine.id.clone()).collect()
    }

    /// Shows everything that is known.
    pub fn publish(&mut self) {
        self.snapshot = Snapshot::default();
        for (key, member) in &self.members {
            self.snapshot.put(&member.group, *key, member.instance());
        }
    }

    /// Shows what we just did to one member.
    fn show(&mut self, key: Key) {
        if let Some(member) = self.members.get(&key) {
            self.snapshot.put(&member.group, key, member.instance());
        }
    }

    fn add(&mut self, member: Member) -> Key {
        self.room.remove(&member.group);
        self.next_key += 1;
        self.members.insert(self.next_key, member);
        self.next_key
    }

    /// Drops a member by our own decision, which shows at once.
    fn withdraw(&mut self, key: Key) {
        if let Some(member) = self.forget(key) {
            self.snapshot.remove(&member.group, key);
        }
    }

    /// Drops a member. It stays on the snapshot until the next Refresh.
    fn forget(&mut self, key: Key) -> Option<Member> {
        let member = self.members.remove(&key)?;
        if let Phase::Exists(existing) = &member.phase {
            self.by_id.remove(&existing.machine.id);
        }
        if let Some(name) = &member.launch {
            self.by_name.remove(name);
        }
        Some(member)
    }
}
