//! Nodes join, keep their leases, and leave.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::CSINode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams};
use scalewright_proto::kubernetes as wire;
use serde_json::{Value, json};

use super::{now, unless_gone};
use crate::state::Shared;
use crate::timeline::{Event, NodeState};

/// Half a real kubelet's interval, which leaves room for a provider call that hangs.
const RENEWAL: Duration = Duration::from_secs(5);

pub struct Nodes {
    nodes: Api<Node>,
    csi_nodes: Api<CSINode>,
    leases: Api<Lease>,
    shared: Arc<Shared>,
    /// By provider ID.
    joined: BTreeMap<String, Joined>,
}

struct Joined {
    name: String,
    renewed: Option<Instant>,
    /// Its machine is gone, and its kubelet with it.
    is_silent: bool,
}

impl Nodes {
    pub fn new(client: kube::Client, shared: Arc<Shared>) -> Self {
        Self {
            nodes: Api::all(client.clone()),
            csi_nodes: Api::all(client.clone()),
            leases: Api::namespaced(client, "kube-node-lease"),
            shared,
            joined: BTreeMap::new(),
        }
    }

    /// Whether the lab has yet to make that machine's Node. A guest registers its own.
    pub fn owes(&self, provider_id: &str) -> bool {
        !self.joined.contains_key(provider_id) && self.shared.state.lock().guests.is_none()
    }

    pub async fn renew_leases(&mut self) -> Result<()> {
        let is_due = |node: &&mut Joined| {
            !node.is_silent && node.renewed.is_none_or(|at| at.elapsed() >= RENEWAL)
        };
        for node in self.joined.values_mut().filter(is_due) {
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1",
                "kind": "Lease",
                "metadata": {"name": node.name},
                "spec": {"holderIdentity": node.name, "leaseDurationSeconds": 40, "renewTime": MicroTime(now().0)},
            });
            self.leases
                .patch(
                    &node.name,
                    &PatchParams::apply("kubelet").force(),
                    &Patch::Apply(lease),
                )
                .await?;
            node.renewed = Some(Instant::now());
        }
        Ok(())
    }

    pub async fn join(&mut self, provider_id: &str, template: wire::Node) -> Result<()> {
        let taken = |name: &str| self.joined.values().any(|node| node.name == name);
        let name = node_name(provider_id, taken);
        let node = serde_json::from_value(node(&name, provider_id, template))?;
        self.apply_csi_node(&name).await?;
        self.nodes.create(&PostParams::default(), &node).await?;
        let joined = Joined {
            name: name.clone(),
            renewed: None,
            is_silent: false,
        };
        self.joined.insert(provider_id.to_owned(), joined);
        self.record(&name, provider_id, NodeState::Joined);
        Ok(())
    }

    /// Every kubelet makes one. From 1.37, a single Node without one fails the autoscaler's whole
    /// loop, so the lab makes it before the Node and deletes it afterwards.
    async fn apply_csi_node(&self, name: &str) -> Result<()> {
        let csi_node = Patch::Apply(json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "CSINode",
            "metadata": {"name": name},
            "spec": {"drivers": []},
        }));
        let params = PatchParams::apply("kubelet").force();
        self.csi_nodes.patch(name, &params, &csi_node).await?;
        Ok(())
    }

    pub async fn remove_unlisted(&mut self, listed: &BTreeSet<&String>) -> Result<()> {
        let unlisted = self.joined.iter().filter(|(id, _)| !listed.contains(id));
        for (id, name) in unlisted
            .map(|(id, node)| (id.clone(), node.name.clone()))
            .collect::<Vec<_>>()
        {
            let keeps_nodes = self.shared.state.lock().keeps_nodes;
            if keeps_nodes && self.nodes.get_opt(&name).await?.is_some() {
                self.fall_silent(&id).await?;
                continue;
            }
            unless_gone(self.leases.delete(&name, &DeleteParams::default()).await)?;
            unless_gone(self.nodes.delete(&name, &DeleteParams::default()).await)?;
            unless_gone(self.csi_nodes.delete(&name, &DeleteParams::default()).await)?;
            self.joined.remove(&id);
            self.record(&name, &id, NodeState::Left);
        }
        Ok(())
    }

    /// Says at once what the controller manager would say after a minute without a lease.
    async fn fall_silent(&mut self, id: &str) -> Result<()> {
        let Some(node) = self.joined.get_mut(id).filter(|node| !node.is_silent) else {
            return Ok(());
        };
        let status = Patch::Strategic(json!({"status": {"conditions": [{
            "type": "Ready",
            "status": "Unknown",
            "reason": "NodeStatusUnknown",
            "lastTransitionTime": now(),
        }]}}));
        let params = PatchParams::default();
        unless_gone(self.nodes.patch_status(&node.name, &params, &status).await)?;
        node.is_silent = true;
        Ok(())
    }

    fn record(&self, name: &str, provider_id: &str, state: NodeState) {
        self.shared.state.lock().nodes = self.joined.len();
        self.shared.recorder.record(Event::Node {
            name: name.to_owned(),
            provider_id: provider_id.to_owned(),
            state,
        });
    }
}

/// The template as a real, ready Node.
fn node(name: &str, provider_id: &str, template: wire::Node) -> Value {
    let mut labels = template.metadata.unwrap_or_default().labels;
    labels.insert("kubernetes.io/hostname".to_owned(), name.to_owned());
    // Every kubelet sets this, whether or not the template knew.
    labels
        .entry("kubernetes.io/os".to_owned())
        .or_insert_with(|| "linux".to_owned());
    let taint = |taint: wire::Taint| json!({"key": taint.key, "value": taint.value, "effect": taint.effect});
    let taints: Vec<_> = template
        .spec
        .unwrap_or_default()
        .taints
        .into_iter()
        .map(taint)
        .collect();
    let amounts = |resources: BTreeMap<String, wire::Quantity>| -> Value {
        resources
            .into_iter()
            .map(|(resource, amount)| (resource, amount.string))
            .collect()
    };
    let status = template.status.unwrap_or_default();
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": provider_id, "taints": taints},
        "status": {
            "capacity": amounts(status.capacity),
            "allocatable": amounts(status.allocatable),
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "KubeletReady",
                "lastHeartbeatTime": now(),
                "lastTransitionTime": now(),
            }],
        },
    })
}

/// The last part of the provider ID, which on many clouds is the machine's name, made legal.
fn node_name(provider_id: &str, taken: impl Fn(&str) -> bool) -> String {
    let last = provider_id.rsplit('/').next().unwrap_or_default();
    let legal = |c: char| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let stem: String = last.chars().map(legal).take(52).collect();
    let stem = match stem.trim_matches('-') {
        "" => "node".to_owned(),
        number if number.starts_with(|first: char| first.is_ascii_digit()) => {
            format!("node-{number}")
        }
        word => word.to_owned(),
    };
    let mut name = stem.clone();
    let mut copy = 1;
    while taken(&name) {
        copy += 1;
        name = format!("{stem}-{copy}");
    }
    name
}

#[cfg(test)]
mod tests {
    use super::node_name;

    #[test]
    fn any_provider_id_gives_a_legal_and_unused_name() {
        let name = |id: &str| node_name(id, |name| name == "taken");
        assert_eq!(name("gce://project/zone/web-x1"), "web-x1");
        assert_eq!(name("digitalocean://42"), "node-42");
        assert_eq!(name("cloud://_Größe_"), "gr--e");
        assert_eq!(name("cloud://"), "node");
        assert_eq!(name("cloud://other-zone/taken"), "taken-2");
        assert!(name(&"9".repeat(300)).len() <= 63);
    }
}
