//! The Nodes that guests register, and the cloud controller manager that removes them.

use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, Client, ResourceExt};
use scalewright_sim::Machine;

use crate::kubelets::unless_gone;
use crate::state::Shared;
use crate::timeline::{Event, NodeState};

pub struct Nodes {
    api: Api<Node>,
    shared: Arc<Shared>,
    known: Vec<Registration>,
}

pub struct Registration {
    pub name: String,
    pub provider_id: String,
    pub is_ready: bool,
}

impl Nodes {
    pub fn new(client: Client, shared: Arc<Shared>) -> Self {
        Self {
            api: Api::all(client),
            shared,
            known: Vec::new(),
        }
    }

    /// A Node with a wrong provider ID, or with none, still has its machine's name.
    pub fn of(&self, machine: &Machine) -> Option<&Registration> {
        let mut nodes = self.known.iter();
        nodes.find(|node| node.provider_id == machine.provider_id || node.name == machine.name)
    }

    /// Reads the Nodes, and records those that have joined or left.
    pub async fn refresh(&mut self) -> Result<()> {
        let listed = self.api.list(&ListParams::default()).await?;
        let now: Vec<_> = listed.into_iter().map(Registration::from).collect();
        for (nodes, others, state) in [
            (&now, &self.known, NodeState::Joined),
            (&self.known, &now, NodeState::Left),
        ] {
            let differs = |node: &&Registration| others.iter().all(|it| it.name != node.name);
            for node in nodes.iter().filter(differs) {
                self.shared.recorder.record(Event::Node {
                    name: node.name.clone(),
                    provider_id: node.provider_id.clone(),
                    state,
                });
            }
        }
        self.shared.state.lock().nodes = now.len();
        self.known = now;
        Ok(())
    }

    pub async fn remove(&self, deleted: &[Machine]) -> Result<()> {
        if self.shared.state.lock().keeps_nodes {
            return Ok(());
        }
        for node in deleted.iter().filter_map(|machine| self.of(machine)) {
            unless_gone(self.api.delete(&node.name, &DeleteParams::default()).await)?;
        }
        Ok(())
    }
}

impl From<Node> for Registration {
    fn from(node: Node) -> Self {
        let name = node.name_any();
        let conditions = node.status.and_then(|status| status.conditions);
        let mut conditions = conditions.iter().flatten();
        Self {
            name,
            provider_id: (node.spec.and_then(|spec| spec.provider_id)).unwrap_or_default(),
            is_ready: conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
        }
    }
}
