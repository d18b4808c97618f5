//! The Node that a group's next machine would become.

use std::collections::BTreeMap;

use scalewright_proto::kubernetes::{self, Node, NodeCondition, NodeSpec, NodeStatus, ObjectMeta};

use crate::config::{Group, InstanceType, Resources, Taint};

pub const INSTANCE_TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
pub const GPU_LABEL: &str = "example.com/gpu-type";

pub fn node(group: &Group, instance_type: &InstanceType) -> Node {
    let mut labels = BTreeMap::from([
        // The autoscaler adds neither of the first two, and many pods select on them.
        ("kubernetes.io/os".into(), "linux".into()),
        ("kubernetes.io/arch".into(), "amd64".into()),
        (INSTANCE_TYPE_LABEL.into(), group.instance_type.clone()),
        (ZONE_LABEL.into(), group.zone.clone()),
    ]);
    labels.extend(group.labels.clone());
    // A node with this label and no allocatable GPU would count as unready.
    if instance_type.has_gpu() {
        labels.insert(GPU_LABEL.into(), group.instance_type.clone());
    }
    Node {
        metadata: Some(ObjectMeta {
            name: format!("{}-template", group.id),
            labels,
            ..Default::default()
        }),
        spec: Some(NodeSpec {
            taints: group.taints.iter().map(taint).collect(),
            ..Default::default()
        }),
        status: Some(NodeStatus {
            capacity: quantities(&instance_type.capacity),
            allocatable: quantities(&instance_type.allocatable),
            conditions: vec![NodeCondition {
                r#type: "Ready".into(),
                status: "True".into(),
                ..Default::default()
            }],
            ..Default::default()
        }),
        ..Default::default()
    }
}

/// Every resource takes this one path, whatever its name, and keeps the text it was given.
fn quantities(resources: &Resources) -> BTreeMap<String, kubernetes::Quantity> {
    let mut on_the_wire = BTreeMap::new();
    for (name, amount) in resources {
        let quantity = kubernetes::Quantity {
            string: amount.text.clone(),
            ..Default::default()
        };
        on_the_wire.insert(name.clone(), quantity);
    }
    on_the_wire
}

fn taint(taint: &Taint) -> kubernetes::Taint {
    kubernetes::Taint {
        key: taint.key.clone(),
        value: taint.value.clone(),
        effect: taint.effect.clone(),
        ..Default::default()
    }
}
