//! Members that wait for their turn, earliest first.

use std::collections::{BTreeSet, HashMap};

use tokio::time::Instant;

use crate::autoscaler::snapshot::Key;

#[derive(Default)]
pub(super) struct Agenda {
    order: BTreeSet<(Instant, Key)>,
    due: HashMap<Key, Instant>,
}

impl Agenda {
    pub fn set(&mut self, key: Key, at: Instant) {
        self.clear(key);
        self.due.insert(key, at);
        self.order.insert((at, key));
    }

    pub fn clear(&mut self, key: Key) {
        if let Some(at) = self.due.remove(&key) {
            self.order.remove(&(at, key));
        }
    }

    pub fn contains(&self, key: Key) -> bool {
        self.due.contains_key(&key)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.order.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Key> {
        let (_, key) = *self.order.first().filter(|(at, _)| *at <= now)?;
        self.clear(key);
        Some(key)
    }
}
