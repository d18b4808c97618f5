//! Discovery specs: which objects are ours to scale.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, api::DynamicObject};
use serde::Deserialize;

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
pub struct Scope(Vec<Spec>);

impl Scope {
    pub fn new(specs: Option<Vec<Spec>>, cluster: &str) -> Self {
        Self(specs.unwrap_or_else(|| {
            vec![Spec {
                cluster: Some(cluster.to_owned()),
                ..Spec::default()
            }]
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The namespaces to watch, where `None` is all of them.
    pub fn namespaces(&self) -> BTreeSet<Option<&str>> {
        let named: BTreeSet<_> = self
            .0
            .iter()
            .map(|spec| spec.namespace.as_deref())
            .collect();
        if named.contains(&None) {
            return [None].into();
        }
        named
    }

    pub fn reaches(&self, namespace: &str) -> bool {
        self.0.iter().any(|spec| spec.reaches(namespace))
    }

    /// Only a group's own object is tested: its Machines do not inherit its labels.
    pub fn contains(&self, group: &DynamicObject, cluster: &str) -> bool {
        self.0.iter().any(|spec| {
            let has = |(key, value)| group.labels().get(key) == Some(value);
            spec.reaches(&group.namespace().unwrap_or_default())
                && spec.cluster.as_ref().is_none_or(|name| name == cluster)
                && spec.labels.iter().all(has)
        })
    }
}

impl Spec {
    fn reaches(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace)
    }
}
