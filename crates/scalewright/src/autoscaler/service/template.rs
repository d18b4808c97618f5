//! The Node that a group's next machine would become.

use std::collections::BTreeMap;

use prost::Message;
use scalewright_proto::{externalgrpc::NodeGroupTemplateNodeInfoResponse, kubernetes as k8s};

use crate::{Resources, model::shape::NodeShape};

pub(super) fn encode(group: &str, shape: &NodeShape) -> NodeGroupTemplateNodeInfoResponse {
    let taints = shape.taints.iter().map(|taint| k8s::Taint {
        key: taint.key.clone(),
        value: taint.value.clone(),
        effect: taint.effect.as_str().to_owned(),
    });
    let node = k8s::Node {
        metadata: Some(k8s::ObjectMeta {
            name: format!("{group}-template"),
            labels: shape.labels.clone(),
            ..Default::default()
        }),
        spec: Some(k8s::NodeSpec {
            taints: taints.collect(),
            ..Default::default()
        }),
        status: Some(k8s::NodeStatus {
            capacity: quantities(&shape.capacity),
            allocatable: quantities(&shape.allocatable),
            conditions: vec![k8s::NodeCondition {
                r#type: "Ready".to_owned(),
                status: "True".to_owned(),
            }],
        }),
    };
    // A release that finds its own field empty crashes, so fill both.
    NodeGroupTemplateNodeInfoResponse {
        node_bytes: node.encode_to_vec(),
        node_info: Some(node),
    }
}

fn quantities(resources: &Resources) -> BTreeMap<String, k8s::Quantity> {
    let on_the_wire = |(name, quantity): (&str, crate::Quantity)| {
        (
            name.to_owned(),
            k8s::Quantity {
                string: quantity.to_string(),
            },
        )
    };
    resources.iter().map(on_the_wire).collect()
}
