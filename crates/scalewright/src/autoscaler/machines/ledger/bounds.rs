//! Holds a group to its bounds when a request is sent, which may be long after it was accepted.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;
use tracing::warn;

use super::{
    Ledger,
    member::{Member, Phase},
};
use crate::{
    State,
    autoscaler::{group::Bounds, snapshot::Key},
};

/// One list may be false, and no read can find a machine that we have never heard of.
const SETTLED_LISTS: u32 = 2;
/// For a launch that waits for a delete to make room, or for a list of its zone.
const ROOM_RETRY: Duration = Duration::from_secs(1);

impl Ledger {
    /// Takes in a new configuration's groups.
    pub fn set_bounds(&mut self, bounds: HashMap<String, Bounds>) {
        for (group, old) in std::mem::replace(&mut self.bounds, bounds) {
            match self.bounds.get(&group) {
                None => self.retire(&group),
                Some(new) if new.max < old.max => drop(self.count_room(&group)),
                Some(_) => {}
            }
        }
        self.room.clear();
    }

    pub fn is_configured(&self, group: &str) -> bool {
        self.bounds.contains_key(group)
    }

    /// Cancels what a group that left the configuration has not sent. Its machines stay.
    fn retire(&mut self, group: &str) {
        let keys = self.cancellable(group);
        for key in &keys {
            self.cancel(*key, "its group left the configuration");
        }
        let kept = self
            .members
            .values()
            .filter(|member| member.group == group && member.removal.is_none());
        warn!(
            %group, machines_kept = kept.count(), launches_cancelled = keys.len(),
            "the group left the configuration: its machines are kept and its unsent launches are cancelled"
        );
    }

    /// When the next list may begin that creates are waiting for, if they are.
    pub fn awaited_list(&self) -> Option<Instant> {
        let term = self.term.filter(|term| term.follows_another())?;
        (self.settled_lists < SETTLED_LISTS).then(|| term.settled_at(self.list_lag))
    }

    pub(super) fn count_list(&mut self, began: Instant) {
        match self.awaited_list() {
            Some(at) if began < at => {}
            Some(_) => {
                self.settled_lists += 1;
                self.unseen.missed(&self.gaps);
            }
            None => self.unseen.made_up(&self.gaps),
        }
    }

    /// Whether every machine that an earlier writer made is known.
    pub(super) fn knows_every_machine(&self) -> bool {
        self.term.is_some() && self.awaited_list().is_none()
    }

    /// Takes a place under the maximum for a launch that is due. Without one, the launch is
    /// cancelled or put off.
    pub(super) fn take_room(&mut self, key: Key, group: &str, now: Instant) -> bool {
        if self.unseen.has_group(group, self.zone_of(group)) {
            self.launches.set(key, now + ROOM_RETRY);
            return false;
        }
        let room = match self.room.get(group) {
            Some(room @ 1..) => *room,
            _ => {
                let (room, queued) = self.count_room(group);
                let waiting = queued.into_iter().filter(|_| room == 0);
                waiting.for_each(|key| self.launches.set(key, now + ROOM_RETRY));
                room
            }
        };
        let is_taken = room > 0 && self.members.contains_key(&key);
        (self.room).insert(group.to_owned(), room - usize::from(is_taken));
        is_taken
    }

    /// Cancels the launches that could never fit. Returns how many fit now, and those still queued.
    fn count_room(&mut self, group: &str) -> (usize, Vec<Key>) {
        let max = self.bounds.get(group).map_or(0, |it| it.max as usize);
        let (mut staying, mut leaving, mut queued) = (0, 0, Vec::new());
        for (key, member) in self.members.iter().filter(|(_, it)| it.group == group) {
            match (&member.phase, &member.removal) {
                (Phase::Queued, _) => queued.push(*key),
                (_, None) => staying += usize::from(member.may_have_machine()),
                // A delete that the cloud has not accepted may still be called off.
                (_, Some(it)) => leaving += usize::from(member.may_have_machine() && !it.accepted),
            }
        }
        let room = max.saturating_sub(staying);
        for key in queued.split_off(room.min(queued.len())) {
            self.cancel(key, "its group is at its maxSize");
        }
        (room.saturating_sub(leaving), queued)
    }

    /// Whether the group has fewer than its minimum, without the members that are being deleted.
    pub(super) fn is_below_minimum(&self, group: &str) -> bool {
        let min = self.bounds.get(group).map_or(0, |it| it.min as usize);
        let members = self.members.values();
        let staying = members.filter(|it| it.group == group && it.removal.is_none());
        staying.filter(|it| !it.is_dying()).take(min).count() < min
    }
}

impl Member {
    fn is_dying(&self) -> bool {
        (self.existing()).is_some_and(|it| it.machine.state == State::Deleting)
    }

    fn may_have_machine(&self) -> bool {
        !self.is_cancellable() && !self.is_dying()
    }
}
