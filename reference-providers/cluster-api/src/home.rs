//! Which Cluster is ours. An autoscaler finds no Nodes for any other Cluster's Machines, and
//! deletes them.

use std::{collections::BTreeSet, fmt};

use kube::api::DynamicObject;
use scalewright::{Error, Result};

use crate::model::namespace;

/// A Cluster. Two namespaces may each have one of the same name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    namespace: String,
    name: String,
}

/// What says that a Cluster is ours. A later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// A spec matches one of its groups.
    Reached,
    /// A spec names it.
    NamedBySpec,
    /// The configuration's `cluster` names it.
    NamedByFile,
}

pub struct Candidate {
    pub home: Home,
    pub claim: Claim,
    /// Whether a spec's labels picked it out, which settles between two of one name.
    pub is_labelled: bool,
}

impl Home {
    pub fn of(object: &DynamicObject, cluster: &str) -> Self {
        Self {
            namespace: namespace(object).to_owned(),
            name: cluster.to_owned(),
        }
    }

    /// The one Cluster with the best claim. The `last` choice stands until another has a name to
    /// show, so that neither a new neighbour nor the end of our own Cluster moves the provider.
    pub fn choose(candidates: &[Candidate], last: Option<Self>) -> Result<Option<Self>> {
        let rank = |one: &Candidate| (one.claim, one.claim > Claim::Reached && one.is_labelled);
        let best = candidates.iter().map(rank).max();
        let leaders = candidates.iter().filter(|one| Some(rank(one)) == best);
        let leaders: BTreeSet<_> = leaders.map(|one| &one.home).collect();

        let is_named = best.is_some_and(|(claim, _)| claim > Claim::Reached);
        let stands = |last: &Self| !is_named || leaders.iter().any(|home| home.name == last.name);
        if let Some(last) = last.filter(stands) {
            return Ok(Some(last));
        }
        match Vec::from_iter(leaders)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only.clone())),
            [first, second, ..] => Err(Error::invalid(format!(
                "`provider.discover` reaches the Clusters {first} and {second}, and an \
                     autoscaler serves one: name yours in every spec, as in `{}`",
                first.spec()
            ))),
        }
    }

    /// The discovery spec that names it.
    pub fn spec(&self) -> String {
        format!(
            "clusterapi:namespace={},clusterName={}",
            self.namespace, self.name
        )
    }
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
