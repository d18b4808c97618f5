//! Whose a discovered group is. The prefix `demo-` also matches the groups of the cluster `demo-2`,
//! whose machines have no Nodes here, and would be deleted.

use std::collections::{BTreeMap, HashSet};

const OWN_LABEL: &str = "scalewright-cluster";
/// Those of GKE and kOps, and two common ones. Their name for a cluster may differ from the configuration's.
const OTHER_LABELS: [&str; 4] = [
    "goog-k8s-cluster-name",
    "k8s-io-cluster-name",
    "cluster-name",
    "cluster",
];

/// A group that a prefix matches.
#[derive(Clone)]
pub struct Found {
    pub name: String,
    pub prefix: String,
    /// The labels that its instances get.
    pub labels: BTreeMap<String, String>,
}

/// Every group that was found.
pub struct Neighbours<'a> {
    names: HashSet<&'a str>,
    cluster_labels: HashSet<Option<&'a str>>,
}

impl<'a> Neighbours<'a> {
    pub fn among(all: impl Iterator<Item = &'a Found>) -> Self {
        let (names, cluster_labels) = all.map(|one| (&*one.name, one.cluster_label())).unzip();
        Self {
            names,
            cluster_labels,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Us,
    Another,
    Unclear,
}

impl Found {
    pub fn owner(&self, cluster: &str, all: &Neighbours) -> Owner {
        let Some(label) = self.cluster_label() else {
            return if self.has_a_neighbours_name(cluster, all) {
                Owner::Unclear
            } else {
                Owner::Us
            };
        };
        if label == cluster {
            return Owner::Us;
        }
        let knows_our_name = all.cluster_labels.contains(&Some(cluster));
        if knows_our_name || self.labels.contains_key(OWN_LABEL) {
            return Owner::Another;
        }
        let is_unanimous = all.cluster_labels.len() == 1;
        let extends_prefix = label.len() >= self.prefix.len() && self.name.starts_with(label);
        match (is_unanimous, extends_prefix) {
            (true, false) => Owner::Us,
            (false, true) => Owner::Another,
            _ => Owner::Unclear,
        }
    }

    /// What to write, for a group whose owner is unclear.
    pub fn doubt(&self, cluster: &str) -> String {
        let Self { name, prefix, .. } = self;
        format!(
            "the prefix `{prefix}` matches the group {name}, which may be another cluster's. If \
             it is, add `except: [{name}]` beside that `namePrefix`. If it is yours, name it in \
             `nodeGroups`, or give its instances the label `{OWN_LABEL}: {cluster}`"
        )
    }

    fn cluster_label(&self) -> Option<&str> {
        let mut keys = [OWN_LABEL].into_iter().chain(OTHER_LABELS);
        keys.find_map(|key| self.labels.get(key).map(String::as_str))
    }

    /// For the cluster `demo`: `demo2-web`, `demo-2-web`, or `demo-test-web` beside `demo-web`.
    fn has_a_neighbours_name(&self, cluster: &str, all: &Neighbours) -> bool {
        // A longer prefix says more than the cluster's name does.
        if !format!("{cluster}-").starts_with(&self.prefix) {
            return false;
        }
        let Some(rest) = self.name.strip_prefix(cluster) else {
            return false;
        };
        let Some(rest) = rest.strip_prefix('-') else {
            return rest.contains('-');
        };
        rest.split_once('-').is_some_and(|(word, pool)| {
            let twin = format!("{cluster}-{pool}");
            word.parse::<u32>().is_ok() || all.names.contains(&*twin)
        })
    }
}
