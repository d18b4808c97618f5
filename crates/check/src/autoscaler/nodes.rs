//! Nodes in the shapes in which the autoscaler sends them.

use scalewright_proto::externalgrpc::ExternalGrpcNode;

use crate::Labels;

/// A provider ID that no cloud can have given out.
pub const FOREIGN_ID: &str = "scalewright-check://no-such-cloud/no-such-machine";

/// The stand-in for an instance that has no Node: an ID, one annotation and no labels.
pub fn stand_in(id: &str, failed: bool) -> ExternalGrpcNode {
    let reason = if failed {
        "create-error"
    } else {
        "unregistered"
    };
    ExternalGrpcNode {
        provider_id: id.to_owned(),
        name: id.to_owned(),
        labels: Labels::new(),
        annotations: [(
            "k8s.io/cluster-autoscaler/fake-node-reason".into(),
            reason.into(),
        )]
        .into(),
    }
}

/// A Node that has joined.
pub fn registered(name: &str, provider_id: &str, mut labels: Labels) -> ExternalGrpcNode {
    labels.insert("kubernetes.io/hostname".into(), name.into());
    ExternalGrpcNode {
        provider_id: provider_id.to_owned(),
        name: name.to_owned(),
        labels,
        annotations: Labels::new(),
    }
}

/// A node that the autoscaler imagines from a template.
pub fn upcoming(group: &str, provider_id: &str, labels: Labels) -> ExternalGrpcNode {
    let mut node = registered(
        &format!("template-node-for-{group}-4242"),
        provider_id,
        labels,
    );
    node.annotations.insert(
        "cluster-autoscaler.k8s.io/upcoming-node".into(),
        "true".into(),
    );
    node
}

pub fn describe(node: &ExternalGrpcNode) -> String {
    if node.labels.is_empty() {
        format!("providerID {:?}, no labels", node.provider_id)
    } else {
        format!("node {:?}, providerID {:?}", node.name, node.provider_id)
    }
}

/// The last part of a provider ID, which is often the machine's name.
pub fn last_segment(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}
