//! From a write to the change that is sent, judged by a fresh read, and on to its outcome.

use std::time::Duration;

use tokio::time::Instant;

use super::{Effect, GroupLedger, Leaving, Write, by_any_id, live, may_remove, new_placeholder};
use crate::{
    Change, Error, ErrorKind, NodeGroup, Result, State,
    autoscaler::{
        Instance, NodeToDelete, Reason, Status,
        group::{Bounds, check_decrease, refused},
    },
};

impl GroupLedger {
    /// When a write may read the group: after a start, or a write with an unknown outcome, only a
    /// settled read knows the target. A stale one, written back, would make the cloud drop machines.
    pub fn readable_at(&self) -> Option<Instant> {
        self.written.is_none().then_some(self.settled_at)
    }

    /// The cloud's target, by a read that began at `began`.
    fn target_by(&self, began: Instant, fresh: &NodeGroup) -> u32 {
        let unsettled = began < self.settled_at;
        self.written.filter(|_| unsettled).unwrap_or(fresh.target)
    }

    /// The nodes that are still to be removed.
    pub fn doomed(&self, nodes: &[NodeToDelete]) -> Vec<String> {
        let is_doomed = |id: &&String| self.leaving.get(*id).is_some_and(|it| !it.finished);
        let ids = nodes.iter().map(|node| &node.id);
        ids.filter(is_doomed).cloned().collect()
    }

    /// Lists a node again, and leaves it out of its write.
    pub fn spare(&mut self, id: &str) {
        if self.leaving.get(id).is_some_and(|it| !it.finished) {
            self.leaving.remove(id);
        }
    }

    /// The working nodes that the group cannot do without, by a fresh read, and why.
    pub fn below_minimum(
        &self,
        nodes: &[NodeToDelete],
        began: Instant,
        fresh: &NodeGroup,
        bounds: Bounds,
    ) -> Vec<(String, Error)> {
        let (min, id, members) = (bounds.min, &fresh.id, by_any_id(fresh));
        let (spare, why) = match &fresh.hold {
            Some(hold) => (0, format!("group {id} cannot shrink: {hold}")),
            None if min == 0 => return Vec::new(),
            None => (
                self.target_by(began, fresh).saturating_sub(min),
                format!("group {id} would fall below its minSize of {min}"),
            ),
        };
        let is_working = |node: &&NodeToDelete| {
            let member = members.get(&node.id);
            node.reason == Reason::ScaleDown
                && self.leaving.get(&node.id).is_some_and(|it| !it.finished)
                && member.is_some_and(|member| Status::from(&member.state) == Status::Running)
        };
        let needed = nodes.iter().filter(is_working).skip(spare as usize);
        needed
            .map(|it| (it.id.clone(), refused(why.clone())))
            .collect()
    }

    /// Turns a write into a change, by a read that began at `began`. `None` if nothing is left to do.
    pub fn begin(
        &mut self,
        write: &Write,
        began: Instant,
        fresh: &NodeGroup,
        bounds: Bounds,
    ) -> Result<Option<Change>> {
        let from = self.target_by(began, fresh);
        let (count, target, members) = match write {
            Write::Grow(count) if from.saturating_add(*count) > bounds.max => {
                return Err(refused(format!(
                    "group {} now has a target of {from}, and {count} more would pass its maxSize of {}",
                    fresh.id, bounds.max
                )));
            }
            Write::Grow(count) => (*count, from.saturating_add(*count), Vec::new()),
            Write::Cancel(count, _) => (
                *count,
                from.saturating_sub(*count),
                self.choose_unfilled(*count, from, began, fresh)?,
            ),
            Write::Remove(nodes) => {
                self.check_visible(nodes, began, fresh)?;
                let members = self.confirm(nodes, fresh);
                let count = u32::try_from(members.len()).unwrap_or(u32::MAX);
                (count, from.saturating_sub(count), members)
            }
        };
        self.writing = count > 0;
        Ok(self
            .writing
            .then(|| Change::new(&fresh.id, count, target, members)))
    }

    fn choose_unfilled(
        &self,
        count: u32,
        target: u32,
        began: Instant,
        fresh: &NodeGroup,
    ) -> Result<Vec<String>> {
        let mut named: Vec<_> = self
            .staying(fresh)
            .filter(|member| !member.has_machine)
            .collect();
        named.sort_by_key(|member| !matches!(member.state, State::Failed(_)));
        // Just after a grow, the unnamed part may be machines that reads do not show yet. A member
        // whose removal is unsent still takes up a place in the cloud's target.
        let just_grown = self.grown_at.is_some_and(|grown_at| began < grown_at);
        let placed = live(fresh)
            .filter(|member| !self.has_left(&member.id))
            .count();
        let unnamed = if just_grown {
            0
        } else {
            (target as usize).saturating_sub(placed)
        };
        check_decrease(&fresh.id, named.len() + unnamed, count)?;
        Ok(named
            .into_iter()
            .take(count as usize)
            .map(|member| member.id.clone())
            .collect())
    }

    /// Fails while a read may be older than the list that showed a node: its absence would
    /// then drop the delete.
    fn check_visible(
        &self,
        nodes: &[NodeToDelete],
        began: Instant,
        fresh: &NodeGroup,
    ) -> Result<()> {
        let members = by_any_id(fresh);
        let in_doubt = |node: &&NodeToDelete| {
            let leaving = self.leaving.get(&node.id);
            !members.contains_key(&node.id)
                && leaving.is_some_and(|leaving| leaving.visible_at.is_some_and(|at| began < at))
        };
        nodes.iter().find(in_doubt).map_or(Ok(()), |node| {
            Err(Error::new(
                ErrorKind::Unavailable,
                format!("a read of the group does not show {} yet", node.id),
            ))
        })
    }

    /// The nodes that are still members. One that has started to run in the meantime is spared.
    fn confirm(&mut self, nodes: &[NodeToDelete], fresh: &NodeGroup) -> Vec<String> {
        let members = by_any_id(fresh);
        let mut confirmed = Vec::new();
        for node in nodes {
            // It was spared, or a cancel took it. A stale read shows it, but the target has moved.
            if self.leaving.get(&node.id).is_none_or(|it| it.finished) {
                continue;
            }
            match members
                .get(&node.id)
                .filter(|member| member.state != State::Deleting)
            {
                Some(member) if may_remove(member, node) => confirmed.push(member.id.clone()),
                Some(_) => drop(self.leaving.remove(&node.id)),
                None => {}
            }
        }
        confirmed
    }

    fn has_left(&self, id: &str) -> bool {
        self.leaving.get(id).is_some_and(|leaving| leaving.finished)
    }

    /// Notes that the cloud has had its say on a change, or may have.
    pub fn sent(
        &mut self,
        write: &Write,
        change: &Change,
        effect: Effect,
        lag: Duration,
        now: Instant,
    ) {
        self.writing = false;
        if effect == Effect::None {
            return;
        }
        self.settled_at = now + lag;
        self.written = (effect == Effect::Done).then_some(change.target);
        match write {
            Write::Grow(_) => self.grown_at = Some(self.settled_at),
            Write::Cancel(..) if effect == Effect::Done => {
                let cancelled = change
                    .members
                    .iter()
                    .map(|id| (id.clone(), Leaving::FINISHED));
                self.leaving.extend(cancelled);
            }
            _ => {}
        }
    }

    pub fn is_binding(&self, nodes: &[NodeToDelete]) -> bool {
        nodes.iter().any(|node| {
            self.leaving
                .get(&node.id)
                .is_some_and(|leaving| leaving.binding)
        })
    }

    /// Lists a grow that failed after its call had ended as failed launches. If the target just
    /// fell, the autoscaler would take the scale-up for a success and try this group again.
    pub fn report_late_failure(&mut self, count: u32, error: &Error) {
        self.refused.extend((0..count).map(|_| Instance {
            id: new_placeholder(&self.shown.id),
            status: Status::Failed(error.clone()),
        }));
    }

    /// Whether the ledger knows nothing that a new one would not learn from a read.
    pub fn is_at_rest(&self, now: Instant) -> bool {
        self.open_writes == 0 && now >= self.settled_at
    }

    /// Ends a write: it becomes part of the base, or is taken back.
    pub fn finish(&mut self, write: &Write, done: bool, now: Instant) {
        self.open_writes -= 1;
        let delta = match write {
            Write::Grow(count) => i64::from(*count),
            Write::Cancel(count, placeholders) => {
                if !done {
                    self.placeholders.extend_from_slice(placeholders);
                }
                -i64::from(*count)
            }
            Write::Remove(nodes) => return self.finish_removal(nodes, done, now),
        };
        self.unfinished -= delta;
        if done {
            self.base = u32::try_from((i64::from(self.base) + delta).max(0)).unwrap_or(u32::MAX);
        }
    }

    fn finish_removal(&mut self, nodes: &[NodeToDelete], done: bool, now: Instant) {
        for node in nodes {
            if let Some(leaving) = self.leaving.remove(&node.id).filter(|_| done) {
                self.base = self.base.saturating_sub(leaving.in_base.into());
                self.leaving.insert(node.id.clone(), Leaving::FINISHED);
                // Even if nothing had to be sent, an earlier read still counts the member.
                self.settled_at = self.settled_at.max(now);
            }
        }
    }
}
