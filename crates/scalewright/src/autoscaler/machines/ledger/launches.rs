//! From an increase to a machine, a failure or a cancellation.

use tokio::time::Instant;
use tracing::{info, warn};

use super::{
    Ledger,
    member::{Existing, Member, Phase},
};
use crate::{
    Error, ErrorKind, Machine, Result,
    autoscaler::{Group, group::check_decrease, snapshot::Key},
    model::pacing::backoff,
};

/// About two minutes of backoff. After that another group is the better bet.
const MOST_ATTEMPTS: u32 = 8;
const RANDOM_CHARACTERS: usize = 10;

/// A create to send.
pub(in crate::autoscaler::machines) struct Order {
    pub key: Key,
    pub group: String,
    pub name: String,
}

impl Ledger {
    pub fn increase(&mut self, group: &Group, count: u32, now: Instant) -> Result<()> {
        let target = self.snapshot.target(&group.id);
        group.check_increase(target, count)?;
        for _ in 0..count {
            let name = launch_name(&self.cluster, &group.id);
            let key = self.add(Member::new(&group.id, Some(name.clone()), Phase::Queued));
            self.by_name.insert(name, key);
            self.launches.set(key, now);
            self.show(key);
        }
        info!(group = %group.id, from = target, to = target + count, "Cluster Autoscaler raised the target");
        Ok(())
    }

    pub fn decrease(&mut self, group: &str, count: u32) -> Result<()> {
        let mut keys = self.cancellable(group);
        // A machine that vanished is news, and is still shown as a machine until the next Refresh.
        keys.retain(|key| {
            self.members
                .get(key)
                .is_some_and(|member| self.snapshot.find(group, &member.instance().id).is_some())
        });
        check_decrease(group, keys.len(), count)?;
        for key in keys.into_iter().take(count as usize) {
            self.cancel(key, "Cluster Autoscaler lowered the target");
        }
        Ok(())
    }

    /// The launches with no machine: failed ones first, then the newest.
    pub(super) fn cancellable(&self, group: &str) -> Vec<Key> {
        let members = self.members.iter().rev();
        let mut found: Vec<_> = members
            .filter(|(_, m)| m.group == group && m.is_cancellable())
            .collect();
        found.sort_by_key(|(_, member)| matches!(member.phase, Phase::Queued));
        found.into_iter().map(|(key, _)| *key).collect()
    }

    pub fn cancel(&mut self, key: Key, why: &str) {
        if let Some(member) = self.members.get(&key) {
            info!(group = %member.group, name = %member.name(), why, "cancelled a launch that has no machine");
            if let Phase::Failed { since, .. } = member.phase {
                self.abandoned.insert(member.name().to_owned(), since);
            }
        }
        self.launches.clear(key);
        self.withdraw(key);
    }

    /// The machines that did not get their launch's name. A lost reply would have doubled them.
    pub fn misnamed(&self) -> Vec<String> {
        let describe = |member: &Member| {
            let (launch, name) = (member.launch.as_ref()?, member.name());
            (launch != name).then(|| format!("the launch {launch} made a machine named {name:?}"))
        };
        self.members.values().filter_map(describe).collect()
    }

    pub fn next_launch_due(&self) -> Option<Instant> {
        (self.launches.next_due()).filter(|_| self.knows_every_machine())
    }

    pub fn take_launch(&mut self, now: Instant) -> Option<Order> {
        while self.knows_every_machine() {
            let key = self.launches.pop_due(now)?;
            let group = self.members.get(&key)?.group.clone();
            if let Some(gap) = self.gap_of(&group) {
                self.fail(key, gap.clone(), now);
            } else if self.take_room(key, &group, now) {
                let member = self.members.get_mut(&key)?;
                member.phase = Phase::Sending;
                let name = member.name().to_owned();
                return Some(Order { key, group, name });
            }
        }
        None
    }

    pub fn create_answered(
        &mut self,
        key: Key,
        zone: String,
        answer: Result<Machine>,
        now: Instant,
    ) {
        let error = match answer {
            Ok(machine) => return self.attach(key, machine, now),
            Err(error) => error,
        };
        if error.kind() != ErrorKind::OutcomeUnknown {
            return self.create_had_no_effect(key, error, now);
        }
        if let Some(member) = self.members.get_mut(&key) {
            warn!(
                group = %member.group, name = %member.name(),
                "a create may have worked, so looking for its name before another is sent: {error}"
            );
            member.phase = Phase::Uncertain {
                since: now,
                error,
                zone,
                gap: None,
            };
        }
    }

    pub(super) fn create_had_no_effect(&mut self, key: Key, error: Error, now: Instant) {
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        if member.removal.is_some() {
            member.phase = Phase::Failed { since: now, error };
            return self.cancel(key, "Cluster Autoscaler deleted its placeholder");
        }
        // A large increase meets the rate limit many times, and is none the worse for it.
        member.failures += u32::from(error.kind() != ErrorKind::RateLimited);
        if error.kind().is_retried() && member.failures < MOST_ATTEMPTS {
            warn!(group = %member.group, name = %member.name(), "a create will be tried again: {error}");
            member.phase = Phase::Queued;
            self.launches.set(key, now + backoff(member.failures));
        } else {
            self.fail(key, error, now);
        }
    }

    fn fail(&mut self, key: Key, error: Error, now: Instant) {
        if let Some(member) = self.members.get_mut(&key) {
            warn!(group = %member.group, name = %member.name(), code = error.kind().code(), "a launch failed: {error}");
            member.phase = Phase::Failed { since: now, error };
            self.show(key);
        }
    }

    /// Gives a launch its machine.
    pub(super) fn attach(&mut self, key: Key, machine: Machine, now: Instant) {
        // The cloud gave this ID out again, so its last holder is gone.
        if let Some(previous) = self.by_id.get(&machine.id).copied() {
            self.depart(previous, "its ID now belongs to another machine", now);
        }
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        info!(
            group = %member.group, name = %machine.name, id = %machine.id,
            why = "Cluster Autoscaler raised the target", "made a machine"
        );
        if member.is_cancellable() {
            self.room.remove(&member.group);
        }
        self.by_id.insert(machine.id.clone(), key);
        let mut existing = Existing::new(machine, now);
        if let Phase::Failed { error, .. } = &member.phase {
            existing.leftover_of = Some(error.clone());
        }
        member.phase = Phase::Exists(existing);
        self.launches.clear(key);
        if member.removal.is_some() {
            self.removals.set(key, now);
        }
        self.show(key);
    }
}

fn launch_name(cluster: &str, group: &str) -> String {
    let random: String = std::iter::repeat_with(|| fastrand::digit(36))
        .take(RANDOM_CHARACTERS)
        .collect();
    crate::cloud::machines::machine_name(cluster, group, &random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_host_names_whatever_the_cluster_and_group_are_called() {
        let long = "9".repeat(63);
        for name in [launch_name("demo", "web"), launch_name(&long, &long)] {
            assert!(name.len() <= 63, "{name}");
            assert!(name.starts_with(|c: char| c.is_ascii_lowercase()), "{name}");
            assert!(
                name.chars()
                    .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')),
                "{name}"
            );
        }
        assert_ne!(launch_name(&long, &long), launch_name(&long, &long));
    }
}
