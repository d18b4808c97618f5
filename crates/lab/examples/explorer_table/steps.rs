//! Gathers a timeline's entries into the steps that a reader takes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use scalewright_lab::timeline::{Entry, Event};

use crate::world::{Fact, World};
use crate::{Note, Run};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The state in which the run begins.
    Start,
    /// A Refresh, and the reads after it that were answered as before.
    Loop,
    Call,
    /// Reads that were answered as before.
    Repeats,
    Idle,
    /// What the lab saw in the cluster or in the provider's lists.
    Seen,
    /// The same, when a call has shown it already.
    Confirmed,
    Event,
    Lab,
}

pub struct Step<'a> {
    pub kind: Kind,
    pub at_ms: u64,
    pub events: Vec<&'a Event>,
    pub changes: Vec<Fact>,
    pub note: Option<&'a Note>,
}

pub fn of<'a>(run: &'a Run, entries: &'a [Entry]) -> Result<Vec<Step<'a>>> {
    let start = match &run.from {
        Some(text) => find(entries, 0, text)?,
        None => 0,
    };
    let end = match &run.until {
        Some(text) => find(entries, start, text)?,
        None => entries.len(),
    };
    let entries = &entries[..end];
    let notes = place(&run.notes, entries, start)?;

    let mut world = World::default();
    for entry in &entries[..start] {
        world.apply(&entry.event);
    }
    let mut steps = vec![Step {
        kind: Kind::Start,
        at_ms: entries.get(start).context("the run is empty")?.at_ms,
        events: Vec::new(),
        changes: world.facts(),
        note: None,
    }];
    for (index, Entry { at_ms, event, .. }) in entries.iter().enumerate().skip(start) {
        let changes = world.apply(event);
        let note = notes.get(&index).copied();
        let kind = match kind_of(event, note.is_some() || !changes.is_empty()) {
            Kind::Seen if changes.is_empty() => Kind::Confirmed,
            kind => kind,
        };
        // Karpenter's repeated reads fall between any two entries, and would double the steps.
        let is_chatter = matches!(event, Event::Idle { loops: 0, .. });
        if note.is_none() && (kind == Kind::Confirmed || is_chatter) {
            continue;
        }
        let step = Step {
            kind,
            at_ms: *at_ms,
            events: vec![event],
            changes,
            note,
        };
        match steps.last_mut() {
            Some(last) if last.continues_with(&step) => last.absorb(step),
            _ => steps.push(step),
        }
    }
    Ok(steps)
}

impl Step<'_> {
    fn continues_with(&self, next: &Self) -> bool {
        match (self.kind, next.kind) {
            _ if next.note.is_some() => false,
            (Kind::Start, Kind::Seen) => self.at_ms == next.at_ms,
            (Kind::Loop | Kind::Repeats, Kind::Repeats) | (Kind::Idle, Kind::Idle) => true,
            // Two states of one thing would hide the first.
            (Kind::Seen, Kind::Seen) => (self.changes.iter()).all(|old| {
                next.changes
                    .iter()
                    .all(|new| old.part == new.part && old.name != new.name)
            }),
            _ => false,
        }
    }

    fn absorb(&mut self, next: Self) {
        self.events.extend(next.events);
        self.changes.extend(next.changes);
    }
}

fn kind_of(event: &Event, stands_out: bool) -> Kind {
    match event {
        Event::Call(call) if call.method == "Refresh" => Kind::Loop,
        Event::Call(call) if call.repeat && !stands_out => Kind::Repeats,
        Event::Call(_) => Kind::Call,
        Event::Idle { .. } => Kind::Idle,
        Event::Event { .. } => Kind::Event,
        Event::Lab { .. } => Kind::Lab,
        _ => Kind::Seen,
    }
}

/// The notes, by the index of their entries.
fn place<'a>(
    notes: &'a [Note],
    entries: &[Entry],
    mut next: usize,
) -> Result<BTreeMap<usize, &'a Note>> {
    let mut placed = BTreeMap::new();
    for note in notes {
        let index = find(entries, next, &note.at)?;
        placed.insert(index, note);
        next = index + 1;
    }
    Ok(placed)
}

fn find(entries: &[Entry], from: usize, text: &str) -> Result<usize> {
    (from..entries.len())
        .find(|&index| entries[index].to_string().contains(text))
        .with_context(|| format!("the run has no `{text}` after its first {from} entries"))
}
