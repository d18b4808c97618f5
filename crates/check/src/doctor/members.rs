//! Instances against Nodes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use scalewright_proto::externalgrpc::{NodeGroup, instance_status::InstanceState};

use super::cluster::{Cluster, Node};
use crate::{
    Error,
    autoscaler::{
        nodes::{self, last_segment},
        session::Session,
        view::Instance,
    },
    rules::*,
};

const MOST_NODES_LISTED: usize = 5;
/// Time for a Node that is joining or leaving to finish doing so.
const BEFORE_SECOND_LOOK: Duration = Duration::from_secs(2);

pub struct Inventory {
    /// Each instance and its group, by ID.
    pub instances: BTreeMap<String, (String, Instance)>,
    nodes: Vec<Node>,
    /// Whether every group could be read.
    complete: bool,
}

/// A rule, what was compared, and what was found.
type Mismatch = (&'static Rule, String, String);

pub async fn check(
    session: &mut Session,
    cluster: &Cluster,
    groups: &[NodeGroup],
) -> Result<Inventory, Error> {
    let mut inventory = Inventory::take(session, cluster, groups).await?;
    let first = inventory.mismatches(session).await;
    if !first.is_empty() {
        tokio::time::sleep(BEFORE_SECOND_LOOK).await;
        inventory = Inventory::take(session, cluster, groups).await?;
        for mismatch in inventory
            .mismatches(session)
            .await
            .iter()
            .filter(|mismatch| first.contains(mismatch))
        {
            session
                .findings
                .broken(mismatch.0, &mismatch.1, &mismatch.2);
        }
    }
    judge_ids(session, &inventory, groups);
    if inventory.live().any(|(_, instance)| !instance.is_booting()) {
        session.findings.tested(CLUSTER_1);
    }
    if inventory.complete {
        session.findings.tested(CLUSTER_2);
    }
    Ok(inventory)
}

/// Ids are known to be right only where one matches. With no match, wrong IDs look just like
/// machines that have not joined, so that is neither a pass nor a finding.
fn judge_ids(session: &mut Session, inventory: &Inventory, groups: &[NodeGroup]) {
    let findings = &mut session.findings;
    let (matched, unmatched): (Vec<_>, Vec<_>) = groups
        .iter()
        .partition(|group| !inventory.nodes_of(&group.id).is_empty());
    let running = inventory.live().find(|(owner, instance)| {
        !instance.is_booting() && unmatched.iter().any(|group| group.id == *owner)
    });
    if let Some((group, instance)) = running {
        findings.undecided(
            NODES_1,
            format!(
                "no Node matches a machine of group {group:?}, such as {:?}",
                instance.id
            ),
        );
        findings.note(NODES_1, inventory.describe_suspects());
    }
    if !matched.is_empty() {
        findings.tested(NODES_1);
    } else if inventory.instances.is_empty() {
        findings.stop("the provider has no instance to compare with a Node");
    } else if running.is_none() {
        findings.stop("the provider has no running machine to compare with a Node");
    } else if !findings.is_broken(NODES_1) {
        findings.stop(
            "machines run, and no Node has the id of any. Either their IDs are wrong (NODES-1), \
            or none has joined this cluster",
        );
    }
}

impl Inventory {
    /// The Nodes that could be the provider's machines under another ID.
    fn describe_suspects(&self) -> String {
        let is_suspect = |node: &&Node| {
            !self.instances.contains_key(&node.provider_id)
                && (!node.provider_id.contains("://") || self.shares_cloud_with(node))
        };
        let describe = |node: &Node| match node.provider_id.as_str() {
            "" => format!("Node {} has no provider ID", node.name),
            id => format!("Node {} has {id:?}", node.name),
        };
        let mut suspects: Vec<_> = self.nodes.iter().filter(is_suspect).map(describe).collect();
        if suspects.is_empty() {
            return "no unmatched Node has an empty provider ID, or one of this cloud".to_owned();
        }
        if suspects.len() > MOST_NODES_LISTED {
            let rest = suspects.split_off(MOST_NODES_LISTED);
            suspects.push(format!("and {} more", rest.len()));
        }
        suspects.join(", ")
    }

    async fn take(
        session: &mut Session,
        cluster: &Cluster,
        groups: &[NodeGroup],
    ) -> Result<Self, Error> {
        let mut instances = BTreeMap::new();
        let mut complete = true;
        for group in groups {
            let view = session.view(&group.id).await;
            complete &= view.is_some();
            for instance in view.unwrap_or_default().instances {
                instances.insert(instance.id.clone(), (group.id.clone(), instance));
            }
        }
        Ok(Self {
            instances,
            nodes: cluster.nodes().await?,
            complete,
        })
    }

    pub fn nodes_of(&self, group: &str) -> Vec<&Node> {
        let is_member = |node: &&Node| {
            self.instances
                .get(&node.provider_id)
                .is_some_and(|(owner, _)| owner == group)
        };
        self.nodes.iter().filter(is_member).collect()
    }

    fn live(&self) -> impl Iterator<Item = &(String, Instance)> {
        let all = self.instances.values();
        all.filter(|(_, instance)| {
            instance.state != InstanceState::InstanceDeleting && !instance.has_failed()
        })
    }

    async fn mismatches(&self, session: &mut Session) -> Vec<Mismatch> {
        let joined: BTreeSet<_> = self.nodes.iter().map(|node| &node.provider_id).collect();
        let mut strays: Vec<_> = self
            .nodes
            .iter()
            .filter(|node| !self.instances.contains_key(&node.provider_id))
            .collect();
        let mut found = Vec::new();
        for (group, instance) in self
            .live()
            .filter(|(_, instance)| !joined.contains(&instance.id))
        {
            let (id, sent) = (
                &instance.id,
                format!("NodeGroupNodes({group:?}), and a list of the Nodes"),
            );
            if let Some(index) = strays.iter().position(|node| is_same_machine(id, node)) {
                let Node {
                    name,
                    provider_id,
                    ready,
                    ..
                } = strays.remove(index);
                // A cloud controller manager fills in the provider ID a little after the Node joins.
                if !provider_id.is_empty() || (*ready && !instance.is_booting()) {
                    found.push((
                        NODES_1,
                        sent,
                        format!(
                            "the ID {id:?}, but Node {name} has the provider ID {provider_id:?}"
                        ),
                    ));
                }
            } else if !instance.is_booting() {
                found.push((
                    CLUSTER_1,
                    sent,
                    format!("{id:?}, and no Node with that provider ID"),
                ));
            }
        }
        for node in strays
            .into_iter()
            .filter(|node| self.complete && !node.provider_id.is_empty())
        {
            found.extend(self.judge_stray(session, node).await);
        }
        found
    }

    /// Most Nodes that no group lists are simply not managed, as the control plane's are not.
    async fn judge_stray(&self, session: &mut Session, node: &Node) -> Option<Mismatch> {
        let request = nodes::registered(&node.name, &node.provider_id, node.labels.clone());
        let sent = format!("NodeGroupForNode({})", nodes::describe(&request));
        let got = match session.client.group_of(&request).await {
            Ok(Some(group)) => format!("group {:?}, which lists no such instance", group.id),
            Ok(None) if !node.ready && self.shares_cloud_with(node) => {
                "no group, for a Node of this cloud that is not Ready".to_owned()
            }
            Ok(None) if !node.ready && !self.shows_its_cloud() => {
                "no group, for a Node that is not Ready; no machine runs to show whether it is of \
                this cloud"
                    .to_owned()
            }
            Ok(None) => return None,
            Err(failure) => {
                session.blame(FORNODE_1, &failure).await;
                return None;
            }
        };
        Some((CLUSTER_2, sent, got))
    }

    /// A launch that has no machine yet has a made-up ID, which says nothing of the cloud's.
    fn shows_its_cloud(&self) -> bool {
        let mut instances = self.instances.values();
        instances.any(|(_, instance)| instance.seems_to_run())
    }

    fn shares_cloud_with(&self, node: &Node) -> bool {
        let cloud = node
            .provider_id
            .split_once("://")
            .map(|(cloud, _)| format!("{cloud}://"));
        cloud.is_some_and(|cloud| self.instances.keys().any(|id| id.starts_with(&cloud)))
    }
}

/// Whether an ID and a Node that do not match are likely to mean one machine.
fn is_same_machine(id: &str, node: &Node) -> bool {
    let machine = last_segment(id);
    let names = [last_segment(&node.provider_id), &node.name];
    !machine.is_empty() && names.iter().any(|name| name.eq_ignore_ascii_case(machine))
}
