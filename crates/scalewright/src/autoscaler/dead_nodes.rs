//! Removes the Nodes of machines that are gone, as a cloud controller manager would.
//!
//! A cloud says "no such machine" of another account's machines too. So a Node is first tied to
//! the account in which its machine is seen, and removed only when that account has lost it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use super::Refresher;
use crate::{
    Machine, Result,
    cloud::inventory::{Home, Inventory},
    cluster::{
        Stray, StrayReason,
        api::{Api, Node},
    },
    metrics,
};

/// In one round. Scaling shares the account's rate limit, and comes first.
const MOST_READS: usize = 50;
/// A large cluster's list takes many requests, so a few new Nodes are read one by one.
const READS_WORTH_A_LIST: usize = 10;

pub(crate) struct DeadNodes {
    refresher: Arc<Refresher>,
    cloud: Arc<dyn Inventory>,
    /// By the Node's UID: the homes that cannot be written on it.
    unwritten: HashMap<String, Home>,
    /// By the Node's UID: machines that have left our groups and still exist.
    outside: HashMap<String, Option<Stray>>,
}

impl DeadNodes {
    pub fn new(refresher: Arc<Refresher>, cloud: Arc<dyn Inventory>) -> Self {
        Self {
            refresher,
            cloud,
            unwritten: HashMap::new(),
            outside: HashMap::new(),
        }
    }

    /// It keeps nothing that a sudden end could lose, so it may be dropped at any point.
    pub async fn run(mut self) {
        let writer = self.refresher.backend.writer().clone();
        let Some(api) = writer.cluster.api() else {
            return;
        };
        loop {
            // Until the first list, every machine would look like no member.
            if let (Ok(term), Ok(_)) = (writer.check(), self.refresher.groups()) {
                // Reads may not yet show a machine that the last process made.
                let settled_at = term.settled_at(self.refresher.backend.pacing().list_lag);
                if let Err(error) = self.round(api, Instant::now() >= settled_at).await {
                    warn!("not looking for dead Nodes this time: {error}");
                }
                sleep(self.refresher.backend.pacing().list_interval).await;
            } else {
                sleep(self.refresher.backend.pacing().shortest_pause()).await;
            }
        }
    }

    async fn round(&mut self, api: &dyn Api, reads_are_current: bool) -> Result<()> {
        let home = self.cloud.home().await?;
        let (mut newcomers, mut suspects) = self.sort(&home);
        let existing = self.existing(&newcomers).await?;
        newcomers.retain(|node| existing.contains(&node.provider_id));
        suspects.retain(|_| reads_are_current);
        let dead = self.find_dead(suspects).await;
        // A credential file may have been swapped between the reads.
        if (newcomers.is_empty() && dead.is_empty()) || self.cloud.home().await? != home {
            return Ok(());
        }
        for node in dead {
            self.refresher.backend.writer().check()?;
            remove(api, &node).await;
        }
        for node in newcomers {
            self.tie(api, &node, &home).await;
        }
        Ok(())
    }

    /// Provider IDs that the account has now, with those of these Nodes among them if it has them.
    async fn existing(&self, nodes: &[Arc<Node>]) -> Result<HashSet<String>> {
        if nodes.len() > READS_WORTH_A_LIST {
            let listed = self.cloud.list().await?.items.into_iter();
            return Ok(listed.map(|machine| machine.id).collect());
        }
        let mut existing = HashSet::new();
        for node in nodes {
            // One that cannot be read is tried in the next round.
            let found = self.cloud.get(&node.provider_id).await;
            existing.extend(found.ok().flatten().map(|machine| machine.id));
        }
        Ok(existing)
    }

    /// The members' Nodes that are not yet tied to `home`, and the tied ones that are no members.
    fn sort(&mut self, home: &Home) -> (Vec<Arc<Node>>, Vec<Arc<Node>>) {
        let backend = &self.refresher.backend;
        let nodes = backend.writer().cluster.nodes().share();
        let (members, others): (Vec<_>, Vec<_>) = (nodes.into_iter())
            .filter(|node| !node.is_terminating && !node.provider_id.is_empty())
            .partition(|node| backend.group_of(&node.provider_id).is_some());
        let uids: HashSet<_> = members.iter().chain(&others).map(|it| &it.uid).collect();
        self.unwritten.retain(|uid, _| uids.contains(uid));
        let uids: HashSet<_> = others.iter().map(|node| &node.uid).collect();
        self.outside.retain(|uid, _| uids.contains(uid));

        let our_schemes: HashSet<_> = members.iter().map(|node| scheme(node)).collect();
        let is_tied = |node: &Node| match (home, &node.seen_in) {
            (Home::Client(_), _) => self.unwritten.get(&node.uid) == Some(home),
            (Home::Account { provider, name }, Some(seen_in)) => {
                // Another crate's name may be our old one, unless its IDs show another cloud.
                seen_in.split_once('/').is_some_and(|(seen_by, account)| {
                    let may_be_ours = our_schemes.is_empty() || our_schemes.contains(scheme(node));
                    account == &**name && (seen_by == *provider || may_be_ours)
                })
            }
            (Home::Account { .. }, None) => false,
        };
        let newcomers = members.iter().filter(|node| !is_tied(node));
        let is_in_doubt = |node: &Node| !node.is_ready() || !self.outside.contains_key(&node.uid);
        let suspects = others
            .into_iter()
            .filter(|it| is_tied(it) && is_in_doubt(it));
        let mut suspects = Vec::from_iter(suspects);
        // Shuffled, so that reads which settle nothing cannot starve the others.
        fastrand::shuffle(&mut suspects);
        suspects.truncate(MOST_READS);
        (newcomers.cloned().collect(), suspects)
    }

    async fn find_dead(&mut self, suspects: Vec<Arc<Node>>) -> Vec<Arc<Node>> {
        let mut dead = Vec::new();
        for node in suspects {
            match self.cloud.get(&node.provider_id).await {
                Ok(Some(machine)) => {
                    let stray = self.renamed(&machine);
                    self.outside.insert(node.uid.clone(), stray);
                }
                Ok(None) => {
                    self.outside.remove(&node.uid);
                    dead.extend(Some(node).filter(|node| !node.is_ready()));
                }
                Err(error) => warn!(node = %node.name, "could not read a Node's machine: {error}"),
            }
        }
        let strays = self.outside.values().flatten().cloned();
        (self.refresher.backend.writer().cluster.strays).report("nodes", strays);
        dead
    }

    /// After a change of `cluster`, no list shows the old machines, but their Nodes lead to them.
    fn renamed(&self, machine: &Machine) -> Option<Stray> {
        let name = machine.marks.cluster()?;
        (name != self.refresher.backend.writer().cluster.name).then(|| Stray {
            reason: StrayReason::ClusterRenamed,
            group: format!(
                "{name}/{}",
                machine.marks.group_in(name).unwrap_or_default()
            ),
        })
    }

    async fn tie(&mut self, api: &dyn Api, node: &Node, home: &Home) {
        let Home::Account { provider, name } = home else {
            self.unwritten.insert(node.uid.clone(), home.clone());
            return;
        };
        if let Err(error) = api.set_seen_in(node, &format!("{provider}/{name}")).await {
            warn!(node = %node.name, "{error}");
        }
    }
}

fn scheme(node: &Node) -> &str {
    (node.provider_id.split_once("://")).map_or("", |(scheme, _)| scheme)
}

async fn remove(api: &dyn Api, node: &Node) {
    match api.delete_node(node).await {
        Ok(true) => {
            metrics::DEAD_NODES_REMOVED.with(&[]).inc();
            info!(node = %node.name, id = %node.provider_id, "removed the Node of a machine that is gone");
        }
        Ok(false) => {}
        Err(error) => warn!(node = %node.name, "{error}"),
    }
}
