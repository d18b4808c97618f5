//! Discovery specs: which objects are ours to scale.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, api::DynamicObject};
use serde::Deserialize;

use crate::{
    home::{Candidate, Claim, Home},
    keys::Keys,
    model::namespace,
};

/// One value of the in-tree provider's `--node-group-auto-discovery` flag:
/// `clusterapi:namespace=N,clusterName=C,LABEL=VALUE`. Every term must hold.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Spec {
    namespace: Option<String>,
    cluster: Option<String>,
    labels: BTreeMap<String, String>,
}

impl TryFrom<String> for Spec {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let refuse = |problem: &str| {
            format!("{problem}; write a spec such as `clusterapi:namespace=prod,clusterName=demo`")
        };
        let terms = text.trim().strip_prefix("clusterapi:");
        let terms = terms.ok_or_else(|| refuse("it does not start with `clusterapi:`"))?;
        let mut labels = BTreeMap::new();
        for term in terms
            .split(',')
            .map(str::trim)
            .filter(|term| !term.is_empty())
        {
            let is_plain = |text: &str| {
                text.chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
            };
            let pair = term
                .split_once('=')
                .map(|(key, value)| (key.trim(), value.trim()));
            let (key, value) = pair
                .filter(|(key, value)| !key.is_empty() && is_plain(key) && is_plain(value))
                .ok_or_else(|| refuse(&format!("`{term}` is not KEY=VALUE")))?;
            // An unset variable in a template must not widen the scope.
            if value.is_empty() && ["namespace", "clusterName"].contains(&key) {
                return Err(refuse(&format!("`{key}` is empty")));
            }
            if labels.insert(key.to_owned(), value.to_owned()).is_some() {
                return Err(refuse(&format!("`{key}` comes twice")));
            }
        }
        Ok(Self {
            namespace: labels.remove("namespace"),
            cluster: labels.remove("clusterName"),
            labels,
        })
    }
}

/// The objects that any of the specs match.
pub struct Scope {
    specs: Vec<Spec>,
    /// The configuration's `cluster`.
    cluster: String,
}

impl Scope {
    pub fn new(specs: Option<Vec<Spec>>, cluster: &str) -> Self {
        let cluster = cluster.to_owned();
        let specs = specs.unwrap_or_else(|| {
            vec![Spec {
                cluster: Some(cluster.clone()),
                ..Spec::default()
            }]
        });
        Self { specs, cluster }
    }

    pub fn is_empty(&self) -> bool {
        self.specs.is_empty()
    }

    /// The namespaces to watch, where `None` is all of them.
    pub fn namespaces(&self) -> BTreeSet<Option<&str>> {
        let named: BTreeSet<_> = self
            .specs
            .iter()
            .map(|spec| spec.namespace.as_deref())
            .collect();
        if named.contains(&None) {
            return [None].into();
        }
        named
    }

    pub fn reaches(&self, namespace: &str) -> bool {
        self.specs.iter().any(|spec| spec.reaches(namespace))
    }

    /// Only a group's own object is tested: its Machines do not inherit its labels.
    pub fn contains(&self, group: &DynamicObject, cluster: &str) -> bool {
        self.specs.iter().any(|spec| {
            spec.reaches(namespace(group))
                && spec.cluster.as_ref().is_none_or(|name| name == cluster)
                && spec.has_its_labels(group)
        })
    }

    /// What each spec says for the Cluster that an object is, or belongs to.
    pub fn candidates(
        &self,
        object: &DynamicObject,
        cluster: &str,
        keys: &Keys,
    ) -> impl Iterator<Item = Candidate> {
        let specs = self.specs.iter();
        let specs =
            specs.filter(move |spec| !cluster.is_empty() && spec.reaches(namespace(object)));
        specs.filter_map(move |spec| {
            let named = spec
                .cluster
                .as_ref()
                .or(spec.labels.get(&keys.cluster_name));
            let claim = match named {
                Some(name) if name != cluster => return None,
                _ if cluster == self.cluster => Claim::NamedByFile,
                Some(_) => Claim::NamedBySpec,
                None => Claim::Reached,
            };
            Some(Candidate {
                home: Home::of(object, cluster),
                claim,
                is_labelled: !spec.labels.is_empty() && spec.has_its_labels(object),
            })
        })
    }
}

impl Spec {
    fn reaches(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }

    fn has_its_labels(&self, object: &DynamicObject) -> bool {
        let has = |(key, value)| object.labels().get(key) == Some(value);
        self.labels.iter().all(has)
    }
}
