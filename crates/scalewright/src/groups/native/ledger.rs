//! One of a cloud's own groups: what the cloud last said, with our writes laid over it.
//!
//! Nothing here does I/O or reads a clock.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    Change, Error, ErrorKind, Member, NodeGroup, Result, State,
    config::MAX_GROUP_SIZE,
    groups::{
        Group, Instance, Reason, Roster, Status, Victim,
        group::check_decrease,
        roster::{parse_placeholder, placeholder},
    },
};

/// A write that a call asked for.
#[derive(Clone, Debug)]
pub(super) enum Write {
    Grow(u32),
    /// How many, and the placeholders to list again if it fails.
    Cancel(u32, Vec<String>),
    Remove(Vec<Victim>),
}

/// What became of a change that was sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Done,
    Unknown,
    None,
}

pub(super) struct GroupLedger {
    /// The newest read and when it began. It shows at the next Refresh.
    latest: (Instant, NodeGroup),
    shown: NodeGroup,
    /// The cloud's target as last shown, moved by the writes finished since.
    base: u32,
    /// What unfinished grows and cancels add to that.
    unfinished: i64,
    leaving: HashMap<String, Leaving>,
    placeholders: Vec<String>,
    writing: bool,
    /// A read that began before this may miss our last write.
    settled_at: Instant,
    /// Likewise, for machines that our last grow made.
    grown_at: Option<Instant>,
    /// The cloud's target after our last write, unless its outcome is unknown.
    written: Option<u32>,
}

/// A member that we are removing or have removed.
struct Leaving {
    finished: bool,
    /// Whether `base` still counts it.
    in_base: bool,
    /// From when every read must show it, if it still exists.
    visible_at: Option<Instant>,
}

impl Leaving {
    const FINISHED: Self = Self {
        finished: true,
        in_base: false,
        visible_at: None,
    };
}

impl GroupLedger {
    /// A read that begins before `settled_at` may miss the last process's writes.
    pub fn new(began: Instant, group: NodeGroup, settled_at: Instant) -> Self {
        Self {
            base: group.target,
            shown: group.clone(),
            latest: (began, group),
            unfinished: 0,
            leaving: HashMap::new(),
            placeholders: Vec::new(),
            writing: false,
            settled_at,
            grown_at: None,
            written: None,
        }
    }

    pub fn latest(&self) -> &NodeGroup {
        &self.latest.1
    }

    pub fn heard(&mut self, began: Instant, group: NodeGroup) {
        if began >= self.latest.0 {
            self.latest = (began, group);
        }
    }

    /// Shows the newest members. The newest target shows only if it must include all our writes.
    pub fn publish(&mut self) {
        let (began, group) = &self.latest;
        if !self.writing && *began > self.settled_at {
            self.base = group.target;
            self.leaving.retain(|id, leaving| {
                leaving.in_base = live(group).any(|member| member.id == *id);
                !leaving.finished
            });
        }
        self.shown = group.clone();
    }

    pub fn render(&mut self, roster: &mut Roster) {
        let target = self.target();
        let unnamed = (target as usize).saturating_sub(self.staying(&self.shown).count());
        // Bounded, whatever target the cloud claims.
        let unnamed = unnamed.min(MAX_GROUP_SIZE as usize);
        // The oldest are the likeliest to have become members.
        self.placeholders
            .drain(..self.placeholders.len().saturating_sub(unnamed));
        let id = &self.shown.id;
        self.placeholders.resize_with(unnamed, || {
            placeholder(id, &format!("{:016x}", fastrand::u64(..)))
        });

        let members = self
            .shown
            .members
            .iter()
            .filter(|member| !member.id.is_empty())
            .map(|member| Instance {
                id: member.id.clone(),
                status: if self.leaving.contains_key(&member.id) {
                    Status::Deleting
                } else {
                    (&member.state).into()
                },
            });
        // A failure says nothing about a part of the target that the cloud had not heard of.
        let failed = (self.shown.target as usize).saturating_sub(live(&self.shown).count());
        let placeholders = self.placeholders.iter().enumerate().map(|(index, id)| {
            let failure = self.shown.failure.clone().filter(|_| index < failed);
            Instance {
                id: id.clone(),
                status: failure.map_or(Status::Creating, Status::Failed),
            }
        });
        roster.replace(id, target, members.chain(placeholders));
    }

    fn target(&self) -> u32 {
        let removing = self
            .leaving
            .values()
            .filter(|leaving| leaving.in_base)
            .count();
        let target = i64::from(self.base) + self.unfinished - removing as i64;
        u32::try_from(target.max(0)).unwrap_or(u32::MAX)
    }

    fn staying<'a>(&'a self, group: &'a NodeGroup) -> impl Iterator<Item = &'a Member> {
        live(group).filter(|member| !self.leaving.contains_key(&member.id))
    }

    pub fn increase(&mut self, group: &Group, count: u32) -> Result<Vec<Write>> {
        group.check_increase(self.target(), count)?;
        self.unfinished += i64::from(count);
        Ok(vec![Write::Grow(count)])
    }

    pub fn decrease(&mut self, count: u32) -> Result<Vec<Write>> {
        let with_machine = self
            .staying(&self.shown)
            .filter(|member| member.has_machine)
            .count();
        check_decrease(
            &self.shown.id,
            (self.target() as usize).saturating_sub(with_machine),
            count,
        )?;
        self.unfinished -= i64::from(count);
        Ok(vec![Write::Cancel(count, Vec::new())])
    }

    /// Checks the whole batch, then lowers the target.
    pub fn delete(
        &mut self,
        group: &Group,
        victims: &[Victim],
        lag: Duration,
        now: Instant,
    ) -> Result<Vec<Write>> {
        let members: HashMap<_, _> = self
            .shown
            .members
            .iter()
            .map(|member| (&member.id, member))
            .collect();
        let (mut named, mut working) = (BTreeMap::new(), 0);
        for victim in victims {
            let is_placeholder =
                parse_placeholder(&victim.id).is_some_and(|(owner, _)| owner == group.id);
            if is_placeholder || self.leaving.contains_key(&victim.id) {
                continue;
            }
            let member = members
                .get(&victim.id)
                .ok_or_else(|| group.stranger(&victim.id))?;
            if may_remove(member, victim) && named.insert(&victim.id, victim.clone()).is_none() {
                working += u32::from(
                    victim.reason == Reason::ScaleDown
                        && Status::from(&member.state) == Status::Running,
                );
            }
        }
        group.check_delete(self.target(), working)?;

        let mut writes = Vec::new();
        if !named.is_empty() {
            let leaving = named.keys().map(|id| {
                (
                    (*id).clone(),
                    Leaving {
                        finished: false,
                        in_base: true,
                        visible_at: Some(now + lag),
                    },
                )
            });
            self.leaving.extend(leaving);
            writes.push(Write::Remove(named.into_values().collect()));
        }
        // A placeholder that is no longer listed has become a member, and removes nothing.
        let doomed: HashSet<_> = victims.iter().map(|victim| &victim.id).collect();
        let unlisted: Vec<_> = self
            .placeholders
            .extract_if(.., |id| doomed.contains(id))
            .collect();
        if let Ok(count @ 1..) = u32::try_from(unlisted.len()) {
            self.unfinished -= i64::from(count);
            writes.push(Write::Cancel(count, unlisted));
        }
        Ok(writes)
    }

    /// When a write may read the group: after a start, or a write with an unknown outcome, only a
    /// settled read knows the target. A stale one, written back, would make the cloud drop machines.
    pub fn readable_at(&self) -> Option<Instant> {
        self.written.is_none().then_some(self.settled_at)
    }

    /// Turns a write into a change, by a read that began at `began`. `None` if nothing is left to do.
    pub fn begin(
        &mut self,
        write: &Write,
        began: Instant,
        fresh: &NodeGroup,
    ) -> Result<Option<Change>> {
        let unsettled = began < self.settled_at;
        let from = self.written.filter(|_| unsettled).unwrap_or(fresh.target);
        let (count, target, members) = match write {
            Write::Grow(count) => (*count, from.saturating_add(*count), Vec::new()),
            Write::Cancel(count, _) => (
                *count,
                from.saturating_sub(*count),
                self.choose_unfilled(*count, from, began, fresh)?,
            ),
            Write::Remove(victims) => {
                self.check_visible(victims, began, fresh)?;
                let members = self.confirm(victims, fresh);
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
        let removed = |member: &&Member| {
            self.leaving
                .get(&member.id)
                .is_some_and(|leaving| leaving.finished)
        };
        let placed = live(fresh).filter(|member| !removed(member)).count();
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

    /// Fails while a read may be older than the list that showed a victim: its absence would
    /// then drop the delete.
    fn check_visible(&self, victims: &[Victim], began: Instant, fresh: &NodeGroup) -> Result<()> {
        let members: HashSet<_> = fresh.members.iter().map(|member| &member.id).collect();
        let in_doubt = |victim: &&Victim| {
            let leaving = self.leaving.get(&victim.id);
            !members.contains(&victim.id)
                && leaving.is_some_and(|leaving| leaving.visible_at.is_some_and(|at| began < at))
        };
        victims.iter().find(in_doubt).map_or(Ok(()), |victim| {
            Err(Error::new(
                ErrorKind::Unavailable,
                format!("a read of the group does not show {} yet", victim.id),
            ))
        })
    }

    /// The victims that are still members. One that has started to run in the meantime is spared.
    fn confirm(&mut self, victims: &[Victim], fresh: &NodeGroup) -> Vec<String> {
        let members: HashMap<_, _> = live(fresh).map(|member| (&member.id, member)).collect();
        let mut confirmed = Vec::new();
        for victim in victims {
            match members.get(&victim.id) {
                Some(member) if may_remove(member, victim) => confirmed.push(victim.id.clone()),
                Some(_) => drop(self.leaving.remove(&victim.id)),
                None => {}
            }
        }
        confirmed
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

    /// Ends a write: it becomes part of the base, or is taken back.
    pub fn finish(&mut self, write: &Write, done: bool, now: Instant) {
        let delta = match write {
            Write::Grow(count) => i64::from(*count),
            Write::Cancel(count, placeholders) => {
                if !done {
                    self.placeholders.extend_from_slice(placeholders);
                }
                -i64::from(*count)
            }
            Write::Remove(victims) => return self.finish_removal(victims, done, now),
        };
        self.unfinished -= delta;
        if done {
            self.base = u32::try_from((i64::from(self.base) + delta).max(0)).unwrap_or(u32::MAX);
        }
    }

    fn finish_removal(&mut self, victims: &[Victim], done: bool, now: Instant) {
        for victim in victims {
            if let Some(leaving) = self.leaving.remove(&victim.id).filter(|_| done) {
                self.base = self.base.saturating_sub(leaving.in_base.into());
                self.leaving.insert(victim.id.clone(), Leaving::FINISHED);
                // Even if nothing had to be sent, an earlier read still counts the member.
                self.settled_at = self.settled_at.max(now);
            }
        }
    }
}

fn live(group: &NodeGroup) -> impl Iterator<Item = &Member> {
    group
        .members
        .iter()
        .filter(|member| member.state != State::Deleting)
}

/// A member that is deleted for its error was not drained, so it must not be running.
fn may_remove(member: &Member, victim: &Victim) -> bool {
    match member.state {
        State::Deleting => false,
        State::Running => victim.reason != Reason::CreateError,
        _ => true,
    }
}
