//! Requests in the shapes in which the autoscaler sends them.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;
use scalewright_proto::{
    expander::{BestOptionsRequest, ExpansionOption},
    kubernetes::{
        Container, Node, NodeStatus, ObjectMeta, Pod, PodSpec, Quantity, ResourceRequirements,
    },
};

/// A group that has a template and is never offered.
const NOT_OFFERED: &str = "scalewright-check-not-offered";
/// A thousand pods of 5 KiB, in each of ten options.
const MANY_PODS: usize = 10_000;
const POD_PADDING: usize = 5 << 10;

/// The fields that carry pods and templates.
#[derive(Clone, Copy, PartialEq)]
pub enum Fields {
    Old,
    New,
    Both,
}

impl Fields {
    pub const ALL: [Self; 3] = [Self::Old, Self::Both, Self::New];

    pub fn name(self) -> &'static str {
        match self {
            Self::Old => "the old fields",
            Self::New => "the new fields",
            Self::Both => "the old and the new fields",
        }
    }
}

/// A scale-up to decide, apart from how it is written.
#[derive(Clone)]
pub struct Question {
    pub name: &'static str,
    options: Vec<(String, Vec<Bytes>)>,
    templates: BTreeMap<String, Bytes>,
}

impl Question {
    /// `shape` gives, for the group at each position, its template's cores and its pods.
    fn new(
        name: &'static str,
        groups: &[String],
        shape: impl Fn(usize) -> (usize, Vec<Bytes>),
    ) -> Self {
        let mut templates = BTreeMap::from([(NOT_OFFERED.to_owned(), template(NOT_OFFERED, 1))]);
        let mut options = Vec::new();
        for (position, group) in groups.iter().enumerate() {
            let (cores, pods) = shape(position);
            templates.insert(group.clone(), template(group, cores));
            options.push((group.clone(), pods));
        }
        Self {
            name,
            options,
            templates,
        }
    }

    pub fn neutral(groups: &[String]) -> Self {
        Self::new("equal options", groups, |_| (4, pods(2, 0)))
    }

    /// Only the pods or only the templates tell these options apart, and the order is tried both
    /// ways, so a server that cannot see them cannot give the same answers by luck.
    pub fn unequal(groups: &[String]) -> [Self; 4] {
        let rising = |position: usize| position + 1;
        let falling = |position: usize| groups.len() - position;
        [
            Self::new("ever larger nodes", groups, |at| {
                (4 * rising(at), pods(2, 0))
            }),
            Self::new("ever smaller nodes", groups, |at| {
                (4 * falling(at), pods(2, 0))
            }),
            Self::new("ever more pods", groups, |at| {
                (groups.len() + 1, pods(rising(at), 0))
            }),
            Self::new("ever fewer pods", groups, |at| {
                (groups.len() + 1, pods(falling(at), 0))
            }),
        ]
    }

    pub fn awkward(groups: &[String]) -> [Self; 3] {
        let garbage = Bytes::from_static(&[0xff; 3]);
        [
            Self::new("no options", &[], |_| (4, Vec::new())),
            Self {
                name: "options with no templates",
                templates: BTreeMap::new(),
                ..Self::neutral(groups)
            },
            Self::new("pods that do not decode", groups, |_| {
                (4, vec![garbage.clone()])
            }),
        ]
    }

    pub fn large(groups: &[String]) -> Self {
        let pending = pods(MANY_PODS.div_ceil(groups.len()), POD_PADDING);
        Self::new("50 MiB of pods", groups, |_| {
            (pending.len(), pending.clone())
        })
    }

    pub fn offers(&self, group: &str) -> bool {
        self.options.iter().any(|(offered, _)| offered == group)
    }

    pub fn has_options(&self) -> bool {
        !self.options.is_empty()
    }

    pub fn request(&self, fields: Fields) -> BestOptionsRequest {
        let mut request = BestOptionsRequest::default();
        let (old, new) = (fields != Fields::New, fields != Fields::Old);
        if old {
            request.node_map = self.templates.clone();
        }
        if new {
            request.node_bytes_map = self.templates.clone();
        }
        for (group, pods) in &self.options {
            request.options.push(ExpansionOption {
                node_group_id: group.clone(),
                node_count: 1,
                debug: String::new(),
                pod: if old { pods.clone() } else { Vec::new() },
                pod_bytes: if new { pods.clone() } else { Vec::new() },
            });
        }
        request
    }
}

fn resources(cores: usize) -> BTreeMap<String, Quantity> {
    let quantity = |string| Quantity { string };
    BTreeMap::from([
        ("cpu".into(), quantity(cores.to_string())),
        ("memory".into(), quantity(format!("{}Gi", 2 * cores))),
    ])
}

fn template(group: &str, cores: usize) -> Bytes {
    let mut capacity = resources(cores);
    let string = cores.max(110).to_string();
    capacity.insert("pods".into(), Quantity { string });
    let labels = [
        ("kubernetes.io/arch", "amd64".to_owned()),
        ("kubernetes.io/os", "linux".to_owned()),
        ("node.kubernetes.io/instance-type", format!("cores-{cores}")),
    ];
    let node = Node {
        metadata: Some(ObjectMeta {
            name: format!("template-node-for-{group}"),
            labels: labels.map(|(key, value)| (key.to_owned(), value)).into(),
            ..Default::default()
        }),
        spec: Some(Default::default()),
        status: Some(NodeStatus {
            allocatable: capacity.clone(),
            capacity,
            ..Default::default()
        }),
    };
    node.encode_to_vec().into()
}

fn pods(count: usize, padding: usize) -> Vec<Bytes> {
    let pod = |number| Pod {
        metadata: Some(ObjectMeta {
            name: format!("pending-{number}"),
            namespace: "scalewright-check".into(),
            uid: format!("00000000-0000-4000-8000-{number:012}"),
            annotations: [("example.com/notes".into(), "x".repeat(padding))].into(),
            ..Default::default()
        }),
        spec: Some(PodSpec {
            containers: vec![Container {
                name: "main".into(),
                resources: Some(ResourceRequirements {
                    requests: resources(1),
                    ..Default::default()
                }),
                ..Default::default()
            }],
            ..Default::default()
        }),
    };
    (0..count)
        .map(|number| pod(number).encode_to_vec().into())
        .collect()
}
