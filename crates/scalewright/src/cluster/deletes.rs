//! The cluster's say in a delete: the machine must be this cluster's, and hold no pods.

use std::sync::Arc;

use tokio::time::Instant;

use super::{
    Cluster,
    api::{Api, Node},
};
use crate::{Error, ErrorKind, Result, metrics};

/// A machine that is about to be deleted.
pub(crate) struct Deletion<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// Whether something besides a Node proves that it is this cluster's.
    pub is_proven_ours: bool,
    pub was_launched_here: bool,
    /// The provider IDs of the owner's running machines. Few deletes need them.
    pub running: &'a (dyn Fn() -> Vec<String> + Send + Sync),
}

/// A list of Nodes that deletes share, and when it began.
pub(super) type NodeList = (Instant, Arc<[Node]>);

impl Cluster {
    /// Fails with `Refused` if the machine must stay, and with `Unavailable` if the API server
    /// cannot say.
    pub async fn check_delete(&self, machine: &Deletion<'_>) -> Result<()> {
        if let Some((reason, why)) = self.doubt_of_ownership(machine) {
            return Err(refuse(reason, machine, why));
        }
        let Some(api) = self.api() else {
            return Ok(());
        };
        let pod = self.running_pod(api, machine).await;
        match pod.map_err(|error| error.with_kind(ErrorKind::Unavailable))? {
            None => Ok(()),
            Some((node, pod)) => Err(refuse(
                "pods",
                machine,
                &format!(
                    "its Node {node} is Ready, runs the pod {pod}, and has no autoscaler's deletion taint"
                ),
            )),
        }
    }

    /// Pods outlive a reboot, so only the machine's owner matters.
    pub fn check_reboot(&self, machine: &Deletion<'_>) -> Result<()> {
        let Some((_, why)) = self.doubt_of_ownership(machine) else {
            return Ok(());
        };
        let problem = format!("{} is left alone, because {why}", machine.id);
        Err(Error::new(ErrorKind::Refused, problem))
    }

    /// Why the machine may be another cluster's: a metric's label, and a sentence.
    fn doubt_of_ownership(&self, machine: &Deletion<'_>) -> Option<(&'static str, &'static str)> {
        let (has_node, was_heard) = {
            let nodes = self.nodes();
            (nodes.has(machine.id), nodes.was_heard(machine.id))
        };
        if !machine.is_proven_ours && !has_node {
            let why = "it has no Node here, and nothing else shows that it is this cluster's and \
                       not another's. If it is this cluster's, delete it yourself";
            return Some(("not_ours", why));
        }
        if self.api().is_none() || machine.was_launched_here || was_heard {
            return None;
        }
        let running = (machine.running)();
        if self.nodes().are_mostly_silent(&running, machine.id) {
            let why = "neither it nor most other Nodes have sent a heartbeat since this provider \
                       started, so this cluster may be a restored copy of the one that it works for";
            return Some(("no_heartbeats", why));
        }
        None
    }

    /// A pod that would die with the machine, and its Node.
    async fn running_pod(
        &self,
        api: &dyn Api,
        machine: &Deletion<'_>,
    ) -> Result<Option<(String, String)>> {
        for node in self.read_nodes_of(api, machine).await? {
            if node.is_ready()
                && !node.has_deletion_taint
                && let Some(pod) = api.evictable_pod(&node.name).await?
            {
                return Ok(Some((node.name, pod)));
            }
        }
        Ok(None)
    }

    /// The watch may be behind, so it only says which Nodes to read.
    async fn read_nodes_of(&self, api: &dyn Api, machine: &Deletion<'_>) -> Result<Vec<Node>> {
        let names = Vec::from_iter(self.nodes().of(machine.id).map(|node| node.name.clone()));
        let mut nodes = Vec::new();
        for name in names {
            nodes.extend(api.node(&name).await?);
        }
        nodes.retain(|node| node.provider_id == machine.id);
        if !nodes.is_empty() {
            return Ok(nodes);
        }
        // A Node with a wrong provider ID, or with none, still has the machine's name.
        let (all, running) = (self.list_nodes(api).await?, (machine.running)());
        let is_its = |node: &&Node| {
            node.provider_id == machine.id
                || (node.is_named_after(machine.name) && !running.contains(&node.provider_id))
        };
        Ok(all.iter().filter(is_its).cloned().collect())
    }

    async fn list_nodes(&self, api: &dyn Api) -> Result<Arc<[Node]>> {
        let asked = Instant::now();
        let mut last = self.node_list.lock().await;
        if let Some((_, nodes)) = last.as_ref().filter(|(began, _)| *began > asked) {
            return Ok(nodes.clone());
        }
        let began = Instant::now();
        Ok(last.insert((began, api.nodes().await?.into())).1.clone())
    }
}

fn refuse(reason: &str, machine: &Deletion<'_>, why: &str) -> Error {
    metrics::DELETES_REFUSED.with(&[reason]).inc();
    let problem = format!("{} is not deleted, because {why}", machine.id);
    Error::new(ErrorKind::Refused, problem)
}
