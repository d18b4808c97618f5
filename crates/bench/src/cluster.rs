//! The cluster that the autoscaler would see, which is also what answers are judged by.

use std::collections::BTreeMap;

use scalewright_proto::externalgrpc::ExternalGrpcNode;

use crate::cloud;

pub const NAME: &str = "bench";
pub const GROUPS: usize = 10;
/// An empty group, which is asked for its template and takes the increases.
pub const SPARE: &str = "spare";
const CONTROL_PLANE: usize = 3;

pub struct Cluster {
    pub groups: Vec<Group>,
    /// Nodes that are in no group.
    pub strangers: Vec<ExternalGrpcNode>,
}

pub struct Group {
    pub id: String,
    pub nodes: Vec<ExternalGrpcNode>,
    /// Whether these are certain to be all of its machines, each once, throughout the run.
    pub is_fixed: bool,
}

impl Cluster {
    pub fn new(groups: Vec<Group>) -> Self {
        let stranger = |n| node(&format!("other://{n}"), &format!("control-plane-{n}"));
        let strangers = (0..CONTROL_PLANE).map(stranger).collect();
        Self { groups, strangers }
    }

    /// The fake cloud's machines, spread evenly over the groups.
    pub fn of_size(nodes: usize) -> Self {
        let group = |index: usize| {
            let id = format!("group-{index}");
            let member = |n| {
                let provider_id = format!("cloudscale://{}", cloud::uuid(n));
                node(&provider_id, &format!("{NAME}-{id}-{n:010}"))
            };
            let numbers = index * nodes / GROUPS..(index + 1) * nodes / GROUPS;
            Group {
                nodes: numbers.map(member).collect(),
                is_fixed: true,
                id,
            }
        };
        let spare = Group {
            id: SPARE.to_owned(),
            nodes: Vec::new(),
            is_fixed: false,
        };
        Self::new((0..GROUPS).map(group).chain([spare]).collect())
    }

    /// Each node that is in a group, with that group's ID.
    pub fn members(&self) -> impl Iterator<Item = (&str, &ExternalGrpcNode)> {
        let groups = self.groups.iter();
        groups.flat_map(|group| group.nodes.iter().map(|node| (group.id.as_str(), node)))
    }
}

/// A node with the labels and the annotation of those in the recorded traffic.
pub fn node(provider_id: &str, name: &str) -> ExternalGrpcNode {
    let map = |pairs: &[(&str, &str)]| -> BTreeMap<String, String> {
        let owned = |&(key, value): &(&str, &str)| (key.to_owned(), value.to_owned());
        pairs.iter().map(owned).collect()
    };
    ExternalGrpcNode {
        provider_id: provider_id.to_owned(),
        name: name.to_owned(),
        labels: map(&[
            ("beta.kubernetes.io/arch", "amd64"),
            ("beta.kubernetes.io/os", "linux"),
            ("example.com/group", "web"),
            ("kubernetes.io/arch", "amd64"),
            ("kubernetes.io/hostname", name),
            ("kubernetes.io/os", "linux"),
            ("node.kubernetes.io/instance-type", "small"),
            ("topology.kubernetes.io/zone", "zone-a"),
        ]),
        annotations: map(&[("node.alpha.kubernetes.io/ttl", "0")]),
    }
}
