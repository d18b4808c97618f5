//! The cluster's Nodes, as the watch last showed them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::time::Instant;

use super::api::{Node, NodeEvent};

/// A heartbeat this young cannot have come out of a backup. An older one counts once it changes,
/// which a kubelet sees to every five minutes.
const RECENT: Duration = Duration::from_secs(60);
/// Within this time, the controller manager marks a silent Node as `Unknown`.
const NODE_GRACE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Nodes {
    /// When the watch began.
    since: Option<Instant>,
    by_name: HashMap<String, Watched>,
    /// A machine that joined twice under different names has two.
    names_by_id: HashMap<String, Vec<String>>,
}

struct Watched {
    node: Arc<Node>,
    /// Whether its kubelet has written to this API server while this process watched.
    was_heard: bool,
}

impl Watched {
    fn has_heartbeat(&self) -> bool {
        self.was_heard && self.node.ready.is_some()
    }
}

impl Nodes {
    pub(super) fn apply(&mut self, event: NodeEvent, now: SystemTime) {
        match event {
            NodeEvent::All(nodes) => {
                let mut earlier = std::mem::take(self);
                self.since = earlier.since.or(Some(Instant::now()));
                for node in nodes {
                    let before = earlier.by_name.remove(&node.name);
                    self.insert(node, before, now);
                }
            }
            NodeEvent::Changed(node) => {
                let before = self.remove(&node.name);
                self.insert(node, before, now);
            }
            NodeEvent::Deleted(name) => drop(self.remove(&name)),
        }
    }

    fn insert(&mut self, node: Node, before: Option<Watched>, now: SystemTime) {
        let is_recent = node.heartbeat.is_none_or(|at| at + RECENT >= now);
        let before = before.filter(|before| before.node.uid == node.uid);
        let has_changed = (before.as_ref()).is_some_and(|it| it.node.heartbeat != node.heartbeat);
        let was_heard = before.is_some_and(|before| before.was_heard)
            || (node.ready.is_some() && (is_recent || has_changed));
        if !node.provider_id.is_empty() {
            let names = self.names_by_id.entry(node.provider_id.clone());
            let names = names.or_insert_with(|| Vec::with_capacity(1));
            names.push(node.name.clone());
        }
        let node = Arc::new(node);
        (self.by_name).insert(node.name.clone(), Watched { node, was_heard });
    }

    fn remove(&mut self, name: &str) -> Option<Watched> {
        let watched = self.by_name.remove(name)?;
        if let Some(names) = self.names_by_id.get_mut(&watched.node.provider_id) {
            names.retain(|other| other != name);
            if names.is_empty() {
                self.names_by_id.remove(&watched.node.provider_id);
            }
        }
        Some(watched)
    }

    fn watched(&self, id: &str) -> impl Iterator<Item = &Watched> + use<'_> {
        let names = self.names_by_id.get(id).into_iter().flatten();
        names.filter_map(|name| self.by_name.get(name))
    }

    pub fn all(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values().map(|watched| &*watched.node)
    }

    /// Every Node, for work that must not hold the watch's lock.
    pub fn share(&self) -> Vec<Arc<Node>> {
        Vec::from_iter(self.by_name.values().map(|watched| watched.node.clone()))
    }

    pub fn named(&self, name: &str) -> Option<&Node> {
        self.by_name.get(name).map(|watched| &*watched.node)
    }

    pub fn of(&self, provider_id: &str) -> impl Iterator<Item = &Node> + use<'_> {
        self.watched(provider_id).map(|watched| &*watched.node)
    }

    pub fn has(&self, provider_id: &str) -> bool {
        self.names_by_id.contains_key(provider_id)
    }

    pub fn has_ready(&self, provider_id: &str) -> bool {
        self.of(provider_id).any(Node::is_ready)
    }

    /// Whether the machine's kubelet works for this cluster, and not for its original.
    pub(super) fn was_heard(&self, provider_id: &str) -> bool {
        let would_be_unknown = self.since.is_some_and(|it| it.elapsed() >= NODE_GRACE);
        (self.watched(provider_id))
            .any(|it| it.was_heard || (would_be_unknown && it.node.ready.is_some()))
    }

    /// Whether most of our other machines' Nodes lack a heartbeat, as in a cluster that was
    /// restored from a backup. If those machines have no Nodes, the cluster's other Nodes decide.
    pub(super) fn are_mostly_silent(&self, running: &[String], except: &str) -> bool {
        let is_other = |watched: &&Watched| watched.node.provider_id != except;
        let ours = running.iter().flat_map(|id| self.watched(id));
        let mut sample = Vec::from_iter(ours.filter(is_other));
        if sample.is_empty() {
            sample.extend(self.by_name.values().filter(is_other));
        }
        let silent = sample.iter().filter(|it| !it.has_heartbeat()).count();
        2 * silent > sample.len()
    }
}
