//! What a group's Nodes look like.

use std::collections::BTreeMap;

use crate::{Quantity, Resources, Taint};

/// The one description behind both a group's template and its machines' user data, so that
/// the two cannot disagree.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct NodeShape {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    pub capacity: Resources,
    pub overhead: Resources,
    /// Capacity less overhead.
    pub allocatable: Resources,
}

impl NodeShape {
    /// The memory that is set aside as huge pages of any size.
    pub fn huge_pages(&self) -> Quantity {
        let sizes = self.capacity.iter();
        sizes
            .filter(|(name, _)| name.starts_with("hugepages-"))
            .fold(Quantity::default(), |sum, (_, size)| {
                sum.saturating_add(size)
            })
    }

    /// Each label as the kubelet takes it: `key=value`.
    pub fn written_labels(&self) -> impl Iterator<Item = String> {
        self.labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
    }

    /// Each taint as the kubelet takes it: `key=value:Effect`.
    pub fn written_taints(&self) -> impl Iterator<Item = String> {
        self.taints
            .iter()
            .map(|taint| format!("{}={}:{}", taint.key, taint.value, taint.effect.as_str()))
    }
}
