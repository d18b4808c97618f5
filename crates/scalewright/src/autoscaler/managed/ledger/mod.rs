//! One of a cloud's own groups: what the cloud last said, with our writes laid over it.
//!
//! Nothing here does I/O or reads a clock.

mod changes;
mod requests;

use std::collections::{HashMap, HashSet};

use tokio::time::Instant;

use crate::{
    Member, NodeGroup, State,
    autoscaler::{Instance, NodeToDelete, Reason, Snapshot, Status, snapshot::placeholder},
    config::MAX_GROUP_SIZE,
};

/// A write that a call asked for.
#[derive(Clone, Debug)]
pub(super) enum Write {
    Grow(u32),
    /// How many, and the placeholders to list again if it fails.
    Cancel(u32, Vec<String>),
    Remove(Vec<NodeToDelete>),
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
    /// Failed launches that the cloud knows nothing of. They count until they are deleted.
    refused: Vec<Instance>,
    open_writes: usize,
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
    /// A repeat of the delete was answered OK, so a refusal can no longer undo it.
    binding: bool,
}

impl Leaving {
    const FINISHED: Self = Self {
        finished: true,
        in_base: false,
        visible_at: None,
        binding: false,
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
            refused: Vec::new(),
            open_writes: 0,
            writing: false,
            settled_at,
            grown_at: None,
            written: None,
        }
    }

    /// Notes that another process may have written, and that reads show it only from `settled_at`.
    pub fn unsettle(&mut self, settled_at: Instant) {
        self.settled_at = self.settled_at.max(settled_at);
        self.written = None;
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
            let counted: HashSet<_> = live(group).map(|member| &member.id).collect();
            self.leaving.retain(|id, leaving| {
                leaving.in_base = counted.contains(id);
                !leaving.finished
            });
        }
        self.shown = group.clone();
    }

    pub fn render(&mut self, snapshot: &mut Snapshot) {
        let staying = self.staying(&self.shown).count();
        let unnamed = (self.cloud_target() as usize).saturating_sub(staying);
        // Bounded, whatever target the cloud claims.
        let unnamed = unnamed.min(MAX_GROUP_SIZE as usize);
        // The oldest are the likeliest to have become members.
        self.placeholders
            .drain(..self.placeholders.len().saturating_sub(unnamed));
        let id = &self.shown.id;
        self.placeholders
            .resize_with(unnamed, || new_placeholder(id));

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
        let refused = self.refused.iter().cloned();
        snapshot.replace(
            id,
            self.target(),
            members.chain(placeholders).chain(refused),
        );
    }

    fn target(&self) -> u32 {
        let refused = u32::try_from(self.refused.len()).unwrap_or(u32::MAX);
        self.cloud_target().saturating_add(refused)
    }

    /// What the cloud's target will be once our writes are through.
    fn cloud_target(&self) -> u32 {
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
}

fn new_placeholder(group: &str) -> String {
    placeholder(group, &format!("{:016x}", fastrand::u64(..)))
}

fn live(group: &NodeGroup) -> impl Iterator<Item = &Member> {
    group
        .members
        .iter()
        .filter(|member| member.state != State::Deleting)
}

/// Members under their IDs and their aliases. An ID wins over another member's alias.
fn by_any_id(group: &NodeGroup) -> HashMap<&String, &Member> {
    let members = || group.members.iter().filter(|member| !member.id.is_empty());
    let aliases = members().flat_map(|member| member.aliases.iter().map(move |id| (id, member)));
    aliases
        .chain(members().map(|member| (&member.id, member)))
        .collect()
}

/// A member that is deleted for its error, or by the ID that it had before it ran, was not
/// drained. So it must not be running.
fn may_remove(member: &Member, node: &NodeToDelete) -> bool {
    match member.state {
        State::Deleting => false,
        State::Running => node.reason != Reason::CreateError && node.id == member.id,
        _ => true,
    }
}
