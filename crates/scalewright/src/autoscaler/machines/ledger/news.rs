//! What lists and reads teach the ledger. Absence from a list proves nothing.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;
use tracing::{info, warn};

use super::{
    Departed, Ledger,
    member::{Existing, Member, Phase, Removal},
};
use crate::{
    Error, ErrorKind, Machine, State,
    autoscaler::{Reason, snapshot::Key},
    cloud::parts::Partial,
    model::pacing::RAISE_LIST_LAG,
};

/// How long a gone machine is remembered, on top of `listLag`. Cluster Autoscaler caches
/// instances for two minutes, and may delete one again from that cache.
const MEMORY: Duration = Duration::from_secs(10 * 60);
const GONE: &str = "the cloud no longer has it";

impl Ledger {
    /// Takes in a list that began at `began`. Returns the IDs that only a read can settle.
    pub fn listed(&mut self, began: Instant, list: Partial<Machine>, now: Instant) -> Vec<String> {
        self.gaps.update(list.gaps);
        let mut doubts = Vec::new();
        let mut seen = HashSet::new();
        for machine in list.items {
            if machine.id.is_empty() || machine.marks.group_in(&self.cluster).is_none() {
                continue;
            }
            match self.departure_of(&machine) {
                None => seen.extend(self.sighted(began, machine, now)),
                // Either the list is very stale, or someone gave the machine its marks back.
                Some(at) if began >= at + self.list_lag => doubts.push(machine.id),
                Some(_) => {}
            }
        }

        self.warn_of_twins();
        self.count_list(began);

        let mut lost_creates = Vec::new();
        for (key, member) in self
            .members
            .iter_mut()
            .filter(|(key, _)| !seen.contains(*key))
        {
            match &mut member.phase {
                Phase::Exists(existing) if now >= existing.since + self.list_lag => {
                    let zone = self.zones.get(&member.group).map(String::as_str);
                    if self.gaps.of_group(&member.group, zone).is_none() {
                        doubts.push(existing.machine.id.clone());
                    }
                }
                Phase::Uncertain {
                    since,
                    error,
                    zone,
                    gap,
                } if began > *since + self.list_lag => {
                    *gap = self.gaps.of_group(&member.group, Some(zone)).cloned();
                    if gap.is_none() {
                        lost_creates.push((*key, error.clone()));
                    }
                }
                _ => {}
            }
        }
        for (key, error) in lost_creates {
            self.create_had_no_effect(key, error, now);
        }

        let memory = MEMORY + self.list_lag;
        self.abandoned.retain(|_, since| began < *since + memory);
        let still_listed: HashSet<_> = doubts.iter().collect();
        self.departed.retain(|id, departures| {
            departures.retain(|gone| began < gone.at + memory || still_listed.contains(id));
            !departures.is_empty()
        });
        doubts
    }

    /// Takes in the read that settles a doubt.
    pub fn doubt_answered(
        &mut self,
        id: &str,
        began: Instant,
        found: Option<Machine>,
        now: Instant,
    ) {
        if let Some(key) = self.by_id.get(id).copied() {
            self.read_answered(key, began, found, now);
        } else if let Some(machine) = found.filter(|machine| machine.id == id)
            && self
                .departure_of(&machine)
                .is_some_and(|at| began >= at + self.list_lag)
            && machine.marks.group_in(&self.cluster).is_some()
        {
            if let Some(departures) = self.departed.get_mut(id) {
                departures.retain(|gone| gone.name != machine.name);
            }
            self.sighted(began, machine, now);
        }
    }

    /// Takes in a read of a member's machine. Returns whether it is there and still ours.
    pub(super) fn read_answered(
        &mut self,
        key: Key,
        began: Instant,
        found: Option<Machine>,
        now: Instant,
    ) -> bool {
        let Some(Member {
            group,
            phase: Phase::Exists(existing),
            ..
        }) = self.members.get_mut(&key)
        else {
            return false;
        };
        let why = match found {
            None => GONE,
            Some(other)
                if (&other.id, &other.name) != (&existing.machine.id, &existing.machine.name) =>
            {
                "its ID now belongs to another machine"
            }
            Some(machine) if machine.marks.group_in(&self.cluster) != Some(group) => {
                "it no longer carries this group's tags, and is left alone"
            }
            Some(machine) => {
                existing.update(machine);
                return true;
            }
        };
        if began >= existing.since + self.list_lag {
            self.depart(key, why, now);
        }
        false
    }

    /// Each launch has a name of its own, so a twin is the sign of a create that was sent twice.
    fn warn_of_twins(&mut self) {
        let compared = std::mem::replace(&mut self.names_compared_to, self.next_key);
        if compared == self.next_key {
            return;
        }
        let mut ids = HashMap::new();
        for (key, member) in &self.members {
            let Some(Machine { id, name, .. }) = member.existing().map(|it| &it.machine) else {
                continue;
            };
            if let Some(first) = ids.insert(name, id).filter(|_| *key > compared) {
                warn!(group = %member.group, %name, %id, %first, "two machines have one name: {RAISE_LIST_LAG}");
            }
        }
    }

    fn departure_of(&self, machine: &Machine) -> Option<Instant> {
        let departures = self.departed.get(&machine.id)?;
        departures
            .iter()
            .find(|gone| gone.name == machine.name)
            .map(|gone| gone.at)
    }

    /// Takes in one of this cluster's machines. Returns the member that it speaks for.
    fn sighted(&mut self, began: Instant, machine: Machine, now: Instant) -> Option<Key> {
        let group = machine.marks.group_in(&self.cluster)?.to_owned();
        let holder = self.by_id.get(&machine.id).copied();
        if let Some(member) = holder.and_then(|key| self.members.get_mut(&key))
            && let Phase::Exists(existing) = &mut member.phase
            && existing.machine.name == machine.name
            && member.group == group
        {
            existing.update(machine);
            return holder;
        }

        let launch = self
            .by_name
            .get(&machine.name)
            .and_then(|key| Some((*key, self.members.get(key)?)));
        if let Some((key, member)) = launch.filter(|(_, member)| member.existing().is_none()) {
            let wait = match member.phase {
                // The create's own answer says more, such as a late failure.
                Phase::Sending => true,
                // Some clouds list a machine briefly before they fail it.
                Phase::Failed { since, .. } => began < since + self.list_lag,
                _ => false,
            };
            if !wait && holder.is_none() {
                self.attach(key, machine, now);
            }
            return Some(key);
        }
        // Two machines claim one ID. The holder now counts as unlisted, so a read will settle it.
        if holder.is_some() {
            return None;
        }

        info!(%group, name = %machine.name, id = %machine.id, "found a machine with this cluster's tags");
        let is_leftover =
            self.abandoned.remove(&machine.name).is_some() && machine.state != State::Running;
        let id = machine.id.clone();
        let key = self.add(Member::new(
            &group,
            None,
            Phase::Exists(Existing::new(machine, now)),
        ));
        self.by_id.insert(id, key);
        if let Some(member) = self.members.get_mut(&key).filter(|_| is_leftover) {
            member.removal = Some(Removal {
                binding: true,
                ..Removal::new(Reason::CreateError, true)
            });
            self.removals.set(key, now);
        }
        Some(key)
    }

    /// Records that a member's machine is gone, or is no longer ours.
    pub(super) fn depart(&mut self, key: Key, why: &str, now: Instant) {
        self.removals.clear(key);
        let Some(mut member) = self.forget(key) else {
            return;
        };
        let Phase::Exists(Existing {
            machine,
            ran,
            leftover_of,
            ..
        }) = member.phase
        else {
            return;
        };
        let Machine {
            id, name, state, ..
        } = machine;
        match &member.removal {
            Some(removal) if removal.accepted || why == GONE => {
                // A slow delete is answered after this, and then logs no reason of its own.
                let why = removal.reason.explain();
                info!(group = %member.group, %name, %id, why, "a removed machine is gone")
            }
            _ => warn!(group = %member.group, %name, %id, why, "a machine left its group"),
        }
        let group = member.group.clone();
        self.departed.entry(id).or_default().push(Departed {
            name,
            group,
            at: now,
        });

        // A launch that never ran has failed. Saying so sends the autoscaler to another group.
        let awaited = member.removal.is_none() && !ran && state != State::Deleting;
        if let Some(launch) = member.launch.clone().filter(|_| awaited) {
            let error = match (state, leftover_of) {
                (State::Failed(error), _) | (_, Some(error)) => error,
                _ => Error::new(
                    ErrorKind::Other,
                    format!("the machine was lost before it ran: {why}"),
                ),
            };
            member.phase = Phase::Failed { since: now, error };
            self.by_name.insert(launch, key);
            self.members.insert(key, member);
        }
    }
}
