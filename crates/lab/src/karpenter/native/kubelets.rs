//! Turns launched NodeClaims into Nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use kube::api::DynamicObject;
use kube::{Client, ResourceExt};
use scalewright_proto::kubernetes::{Node, Quantity, Taint};
use tokio::time::sleep;

use crate::karpenter::objects::Kind;
use crate::kubelets::Nodes;
use crate::state::{Shared, TICK};

/// Keeps one Node for each claim that has a provider ID.
pub async fn follow_launches(client: Client, shared: Arc<Shared>) {
    let mut nodes = Nodes::new(client.clone(), shared.clone());
    loop {
        if let Some(claims) = shared.report("list launches", Kind::NodeClaim.list(&client).await) {
            let launched: BTreeMap<_, _> = claims
                .iter()
                .filter_map(|claim| Some((provider_id(claim)?.to_owned(), claim)))
                .collect();
            let ids = launched.keys().collect();
            shared.report("remove a Node", nodes.remove_unlisted(&ids).await);
            for (id, claim) in &launched {
                if nodes.owes(id) && claim.metadata.deletion_timestamp.is_none() {
                    let join = async { nodes.join(id, node(claim)?).await };
                    shared.report(&format!("make a Node for {id}"), join.await);
                }
            }
        }
        shared.report("renew the Nodes' leases", nodes.renew_leases().await);
        sleep(TICK * 2).await;
    }
}

pub fn provider_id(claim: &DynamicObject) -> Option<&str> {
    let id = claim.data["status"]["providerID"].as_str();
    id.filter(|id| !id.is_empty())
}

/// What the machine's kubelet would register. Karpenter adds the pool's taints itself.
fn node(claim: &DynamicObject) -> Result<Node> {
    let amounts = |field: &str| -> Result<_> {
        let amounts: BTreeMap<String, String> =
            serde_json::from_value(claim.data["status"][field].clone())
                .with_context(|| format!("Create returned no usable status.{field}"))?;
        let amount = |(name, string)| (name, Quantity { string });
        Ok(amounts.into_iter().map(amount).collect())
    };
    let mut node = Node::default();
    node.metadata.get_or_insert_default().labels = claim.labels().clone();
    node.spec.get_or_insert_default().taints.push(Taint {
        key: "karpenter.sh/unregistered".to_owned(),
        value: String::new(),
        effect: "NoExecute".to_owned(),
    });
    let status = node.status.get_or_insert_default();
    (status.capacity, status.allocatable) = (amounts("capacity")?, amounts("allocatable")?);
    Ok(node)
}
