//! From a delete to the cloud's agreement. Only the named machine dies, and once.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;
use tracing::{error, info, warn};

use super::{
    Ledger,
    member::{Member, Phase, Removal},
};
use crate::{
    Error, ErrorKind, Machine, Result,
    autoscaler::{
        Group, NodeToDelete, Reason, Status,
        snapshot::{Key, parse_placeholder},
    },
    model::pacing::backoff,
};

/// A machine that outlives its accepted delete by this much, plus `listLag`, is deleted again.
const TIME_TO_DIE: Duration = Duration::from_secs(60);

/// How the deletes of one call stand.
pub(in crate::autoscaler::machines) enum Verdict {
    Waiting,
    Settled(Result<()>),
}

impl Ledger {
    /// Checks the whole batch, then lowers the target. Returns the members to wait for.
    pub fn delete(
        &mut self,
        group: &Group,
        nodes: &[NodeToDelete],
        now: Instant,
    ) -> Result<Vec<Key>> {
        let mut chosen = BTreeMap::new();
        for node in nodes {
            if let Some(key) = self.identify(group, node)? {
                chosen.insert(key, node);
            }
        }
        let is_working = |node: &&&NodeToDelete| {
            let shown = self.snapshot.find(&group.id, &node.id);
            node.reason == Reason::ScaleDown
                && shown.is_some_and(|(_, shown)| shown.status == Status::Running)
        };
        let working = chosen.values().filter(is_working).count();
        group.check_delete(
            self.snapshot.target(&group.id),
            working.try_into().unwrap_or(u32::MAX),
        )?;
        for (key, node) in &chosen {
            self.condemn(&group.id, *key, node, now);
        }
        Ok(chosen.into_keys().collect())
    }

    /// The member that a node means. `None` when it was ours and there is nothing left to do.
    fn identify(&self, group: &Group, node: &NodeToDelete) -> Result<Option<Key>> {
        if let Some((owner, name)) = parse_placeholder(&node.id) {
            let key = self.by_name.get(name).copied();
            let member = key.and_then(|key| self.members.get(&key));
            if owner != group.id || member.is_some_and(|member| member.group != group.id) {
                return Err(group.stranger(&node.id));
            }
            return Ok(key);
        }
        let departed = self
            .departed
            .get(&node.id)
            .map(Vec::as_slice)
            .unwrap_or_default();
        let Some((key, shown)) = self.snapshot.find(&group.id, &node.id) else {
            let was_ours = departed.iter().any(|gone| gone.group == group.id);
            return if was_ours {
                Ok(None)
            } else {
                Err(group.stranger(&node.id))
            };
        };
        // Where IDs are reused, a late repeat of a delete would name the ID's next holder.
        if let Some(existing) = self.members.get(&key).and_then(Member::existing)
            && matches!(shown.status, Status::Creating | Status::Running)
            && departed
                .iter()
                .any(|gone| gone.name != existing.machine.name)
            && node.node_name.split('.').next() != existing.machine.name.split('.').next()
        {
            let (id, name) = (&node.id, &existing.machine.name);
            let message = format!(
                "{id} belonged to another machine a moment ago, and the node is not named {name}"
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        Ok(Some(key))
    }

    fn condemn(&mut self, group: &str, key: Key, node: &NodeToDelete, now: Instant) {
        let Some(member) = self.members.get_mut(&key) else {
            // It is known to be gone, and that news had not been shown yet.
            return self.snapshot.remove(group, key);
        };
        if member.is_cancellable() {
            return self.cancel(key, "Cluster Autoscaler deleted its placeholder");
        }
        let unless_running =
            node.reason == Reason::CreateError || parse_placeholder(&node.id).is_some();
        member.refusal = None;
        if let Some(removal) = &mut member.removal {
            removal.unless_running &= unless_running;
            return;
        }
        if unless_running && member.existing().is_some_and(|existing| existing.ran) {
            return log_spared(member);
        }
        member.removal = Some(Removal::new(node.reason, unless_running));
        if member.existing().is_some() {
            self.removals.set(key, now);
        }
        self.show(key);
    }

    pub fn verdict(&self, keys: &[Key]) -> Verdict {
        // This runs after every change. Deletes go in order, so from the back it ends at once.
        if self.members_of(keys).rev().any(|member| {
            member
                .removal
                .as_ref()
                .is_some_and(|removal| !removal.accepted)
        }) {
            return Verdict::Waiting;
        }
        Verdict::Settled(self.first_refusal(keys))
    }

    /// Ends a call's wait. What has not been refused by now is retried until it is done, or is
    /// called off.
    pub fn promise(&mut self, keys: &[Key]) -> Result<()> {
        if let Err(refusal) = self.first_refusal(keys) {
            keys.iter().for_each(|key| self.call_off(*key, &refusal));
            return Err(refusal);
        }
        for key in keys {
            if let Some(removal) = self
                .members
                .get_mut(key)
                .and_then(|member| member.removal.as_mut())
            {
                removal.binding = true;
            }
        }
        Ok(())
    }

    /// After an error the autoscaler lets pods back onto every node of the batch, so a delete
    /// that went later would take a node that is no longer drained.
    fn call_off(&mut self, key: Key, refusal: &Error) {
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        let is_open = |removal: &Removal| !removal.binding && removal.reason == Reason::ScaleDown;
        if !member.removal.as_ref().is_some_and(is_open) {
            return;
        }
        member.refusal = Some(refusal.clone());
        if self.removals.contains(key) {
            member.removal = None;
            self.removals.clear(key);
            self.show(key);
        }
    }

    fn first_refusal(&self, keys: &[Key]) -> Result<()> {
        self.members_of(keys)
            .find_map(|member| member.refusal.clone())
            .map_or(Ok(()), Err)
    }

    fn members_of(&self, keys: &[Key]) -> impl DoubleEndedIterator<Item = &Member> {
        keys.iter().filter_map(|key| self.members.get(key))
    }

    /// The machines whose delete the cloud has yet to accept.
    pub fn unsent_removals(&self) -> impl Iterator<Item = &str> {
        let unsent = |member: &&Member| {
            member
                .removal
                .as_ref()
                .is_some_and(|removal| !removal.accepted)
        };
        self.members
            .values()
            .filter(unsent)
            .filter_map(|member| Some(member.existing()?.machine.id.as_str()))
    }

    pub fn next_removal_due(&self) -> Option<Instant> {
        self.removals.next_due()
    }

    /// A member whose delete is due, and the ID to read first.
    pub fn take_removal(&mut self, now: Instant) -> Option<(Key, String)> {
        let key = self.removals.pop_due(now)?;
        Some((key, self.members.get(&key)?.existing()?.machine.id.clone()))
    }

    /// Judges the read that comes before every delete. Returns the machine if it may be deleted.
    pub fn clear_to_delete(
        &mut self,
        key: Key,
        began: Instant,
        read: Result<Option<Machine>>,
        now: Instant,
    ) -> Option<Machine> {
        let found = match read {
            Ok(found) => found,
            Err(error) => {
                self.removal_failed(key, error, Duration::ZERO, now);
                return None;
            }
        };
        let is_ours = self.read_answered(key, began, found, now);
        let member = self.members.get_mut(&key)?;
        let (Phase::Exists(existing), Some(removal)) = (&member.phase, &mut member.removal) else {
            return None;
        };
        if member.refusal.is_some() && !removal.binding {
            member.removal = None;
            self.show(key);
            return None;
        }
        if !is_ours {
            // It is too new for its absence to mean anything.
            removal.failures = removal.failures.saturating_add(1);
            self.removals.set(
                key,
                (now + backoff(removal.failures)).min(existing.since + self.list_lag),
            );
            return None;
        }
        if existing.machine.state == crate::State::Deleting {
            self.delete_answered(key, Ok(()), now);
            return None;
        }
        if removal.unless_running && existing.ran && !removal.accepted {
            log_spared(member);
            member.removal = None;
            self.show(key);
            return None;
        }
        let (machine, group) = (existing.machine.clone(), member.group.clone());
        let is_working = Status::from(&machine.state) == Status::Running;
        let is_scale_down = removal.reason == Reason::ScaleDown && !removal.accepted;
        if is_working && is_scale_down && self.is_below_minimum(&group) {
            let problem = format!("group {group} would fall below its minSize");
            self.take_back_removal(key, Error::new(ErrorKind::Refused, problem));
            return None;
        }
        Some(machine)
    }

    /// The machine of a removal that has not been tried yet, as it was last seen.
    pub fn untried_removal(&self, key: Key) -> Option<Machine> {
        let member = self.members.get(&key)?;
        let removal = member.removal.as_ref()?;
        let existing = member.existing()?;
        (removal.failures == 0 && !removal.accepted).then(|| existing.machine.clone())
    }

    /// Takes in what stood in a delete's way: the cluster's refusal, or something that will pass.
    pub fn delete_not_sent(&mut self, key: Key, error: Error, now: Instant) {
        if error.kind().is_retried() {
            return self.removal_failed(key, error, Duration::ZERO, now);
        }
        self.room.clear();
        self.end_removal(key, error);
    }

    /// Calls off a delete that the cloud has not accepted, even one that was answered OK.
    pub(super) fn take_back_removal(&mut self, key: Key, why: Error) {
        let removal = self.members.get(&key).and_then(|it| it.removal.as_ref());
        if removal.is_some_and(|removal| !removal.accepted) {
            self.end_removal(key, why);
        }
    }

    fn end_removal(&mut self, key: Key, why: Error) {
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        // Otherwise the call is still waiting, and reports the refusal.
        if member.removal.take().is_some_and(|removal| removal.binding) {
            let id = member.instance().id;
            warn!(group = %member.group, %id, "called off a delete, so the machine is listed again: {why}");
        }
        member.refusal = Some(why);
        self.removals.clear(key);
        self.show(key);
    }

    pub fn delete_answered(&mut self, key: Key, answer: Result<()>, now: Instant) {
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        let (Phase::Exists(existing), Some(removal)) = (&member.phase, &mut member.removal) else {
            return;
        };
        match answer {
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => {
                removal.binding = true;
                // An earlier read could still show it after its ID has gone to someone else.
                self.removal_failed(key, error, self.list_lag, now);
            }
            Err(error) => self.removal_failed(key, error, Duration::ZERO, now),
            Ok(()) => {
                if !removal.accepted {
                    let (Machine { name, id, .. }, why) =
                        (&existing.machine, removal.reason.explain());
                    info!(group = %member.group, %name, %id, why, "removed a machine");
                }
                (removal.accepted, removal.binding) = (true, true);
                member.refusal = None;
                self.removals.set(key, now + self.list_lag + TIME_TO_DIE);
            }
        }
    }

    fn removal_failed(&mut self, key: Key, error: Error, least_wait: Duration, now: Instant) {
        let Some(member) = self.members.get_mut(&key) else {
            return;
        };
        let id = member.instance().id;
        let Some(removal) = &mut member.removal else {
            return;
        };
        if removal.binding || (error.kind().is_retried() && member.refusal.is_none()) {
            warn!(group = %member.group, %id, "a delete will be tried again: {error}");
            removal.failures = removal.failures.saturating_add(1);
            self.removals
                .set(key, now + backoff(removal.failures).max(least_wait));
        } else {
            error!(group = %member.group, %id, "the cloud refused a delete, so the machine stays: {error}");
            member.removal = None;
            member.refusal = Some(error.during(format_args!("the cloud refused to delete {id}")));
            self.show(key);
        }
    }
}

fn log_spared(member: &Member) {
    info!(
        group = %member.group, name = %member.name(),
        "kept a machine: Cluster Autoscaler deleted it as a launch that came to nothing, but it runs"
    );
}
