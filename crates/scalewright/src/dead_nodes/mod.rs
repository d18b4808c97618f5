//! Removes the Nodes of machines that are gone, as a cloud controller manager would.
//!
//! A cloud says "no such machine" of another account's machines too. So a Node is first tied to
//! the account in which its machine is seen, and removed only when that account has lost it.

mod nodes;
mod witness;

use std::{collections::HashMap, sync::Arc};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use self::nodes::{Nodes, Summary};
use self::witness::Home;
pub(crate) use self::witness::Witness;
use crate::{Result, groups::Core, metrics};

/// In one round. Scaling shares the account's rate limit, and comes first.
const MOST_READS: usize = 50;

pub(crate) struct DeadNodes {
    core: Arc<Core>,
    cloud: Arc<dyn Witness>,
    nodes: Nodes,
    /// By UID: the homes that cannot be written on a Node.
    unwritten: HashMap<String, Home>,
    started: Instant,
}

impl DeadNodes {
    pub async fn connect(core: Arc<Core>, cloud: Arc<dyn Witness>) -> Result<Self> {
        Ok(Self {
            core,
            cloud,
            nodes: Nodes::connect().await?,
            unwritten: HashMap::new(),
            started: Instant::now(),
        })
    }

    /// Fails if the Nodes cannot be read.
    pub async fn check(&self) -> Result<()> {
        self.nodes.list().await.map(drop)
    }

    pub async fn run(mut self) {
        loop {
            if let Err(error) = self.round().await {
                warn!("not looking for dead Nodes this time: {error}");
            }
            sleep(self.core.fleet.pacing().list_interval).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        // Until the first list, every machine would look like no member.
        if self.core.groups().is_err() {
            return Ok(());
        }
        let nodes = self.nodes.list().await?;
        let home = self.cloud.home().await?;
        let (mut newcomers, suspects) = self.sort(&nodes, &home);
        if !newcomers.is_empty() {
            let listed = self.cloud.listed().await?;
            newcomers.retain(|node| listed.contains(&node.provider_id));
        }
        let mut dead = Vec::new();
        for node in suspects {
            match self.cloud.exists(&node.provider_id).await {
                Ok(true) => {}
                Ok(false) => dead.push(node),
                Err(error) => warn!(node = %node.name, "could not read a Node's machine: {error}"),
            }
        }
        // A credential file may have been swapped between the reads.
        if (newcomers.is_empty() && dead.is_empty()) || self.cloud.home().await? != home {
            return Ok(());
        }
        for node in dead {
            self.remove(node).await;
        }
        for node in newcomers {
            self.tie(node, &home).await;
        }
        Ok(())
    }

    /// The members' Nodes that are not yet tied to `home`, and the tied ones that look dead.
    fn sort<'a>(
        &mut self,
        nodes: &'a [Summary],
        home: &Home,
    ) -> (Vec<&'a Summary>, Vec<&'a Summary>) {
        let fleet = &self.core.fleet;
        // Reads may not yet show a machine that the last process made.
        let reads_are_current = self.started.elapsed() >= fleet.pacing().list_lag;
        let mut earlier = std::mem::take(&mut self.unwritten);
        let (mut newcomers, mut suspects) = (Vec::new(), Vec::new());
        for node in nodes {
            self.unwritten.extend(earlier.remove_entry(&node.uid));
            let is_tied = match home {
                Home::Account(name) => node.home.as_ref() == Some(name),
                Home::Client(_) => self.unwritten.get(&node.uid) == Some(home),
            };
            let is_member = fleet.group_of(&node.provider_id).is_some();
            if is_member && !is_tied {
                newcomers.push(node);
            } else if is_tied && !is_member && !node.is_ready && reads_are_current {
                suspects.push(node);
            }
        }
        // Shuffled, so that reads which settle nothing cannot starve the others.
        fastrand::shuffle(&mut suspects);
        suspects.truncate(MOST_READS);
        (newcomers, suspects)
    }

    async fn tie(&mut self, node: &Summary, home: &Home) {
        let Home::Account(name) = home else {
            self.unwritten.insert(node.uid.clone(), home.clone());
            return;
        };
        if let Err(error) = self.nodes.set_home(node, name).await {
            warn!(node = %node.name, "{error}");
        }
    }

    async fn remove(&self, node: &Summary) {
        match self.nodes.delete(node).await {
            Ok(true) => {
                metrics::DEAD_NODES_REMOVED.with(&[]).inc();
                info!(node = %node.name, id = %node.provider_id, "removed the Node of a machine that is gone");
            }
            Ok(false) => {}
            Err(error) => warn!(node = %node.name, "{error}"),
        }
    }
}
