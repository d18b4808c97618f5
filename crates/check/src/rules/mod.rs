//! The rules. The checker's messages and the book's contract page both come from here.
//!
//! ```
//! let rule = scalewright_check::rules::find("delete-5").unwrap();
//! assert_eq!(rule.level.to_string(), "MUST");
//! ```

mod cluster;
mod describing;
mod expander;
mod karpenter;
mod reading;
mod scaling;

use std::fmt;

pub(crate) use self::{
    cluster::*, describing::*, expander::*, karpenter::*, reading::*, scaling::*,
};
use crate::Releases;

/// One thing that a provider has to get right.
#[derive(Debug, PartialEq)]
#[non_exhaustive]
pub struct Rule {
    /// A permanent name, such as `DELETE-2`.
    pub id: &'static str,
    /// How much it matters.
    pub level: Level,
    /// Who asks for it.
    pub basis: Basis,
    /// The releases of Cluster Autoscaler that it concerns.
    pub releases: Releases,
    /// What a provider does to keep it.
    pub summary: &'static str,
    /// What the autoscaler does when it is broken.
    pub harm: &'static str,
    /// How to fix it.
    pub fix: &'static str,
    /// What it takes to check it.
    pub needs: Needs,
    /// The book's page on the subject, such as `concepts/refresh.md`.
    pub page: &'static str,
}

/// How much a rule matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Breaking it fails the check.
    Must,
    /// Breaking it is a warning, unless the check is strict.
    Should,
}

/// Who asks for a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Basis {
    /// The autoscaler's code relies on it.
    UpstreamCode,
    /// Upstream states it, and nothing enforces it.
    UpstreamDocs,
    /// The book advises it.
    Advice,
}

/// What it takes to check a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Needs {
    /// Calls that change nothing.
    Reads,
    /// Refresh calls.
    Refresh,
    /// Creating and deleting machines.
    Mutation,
    /// A cluster's real Nodes.
    Cluster,
    /// It cannot be seen from outside, for this reason.
    Inside(&'static str),
}

/// Rules that are checked together, against one kind of server.
#[derive(Debug)]
#[non_exhaustive]
pub struct Suite {
    /// A permanent name.
    pub name: &'static str,
    /// The rules, in the order of a report.
    pub rules: &'static [&'static Rule],
}

/// What `scalewright check` holds an `externalgrpc` provider to.
pub const AUTOSCALER: &Suite = &Suite {
    name: "externalgrpc",
    rules: &[
        WIRE_1, WIRE_2, WIRE_3, WIRE_4, WIRE_5, REFRESH_1, REFRESH_2, REFRESH_3, REFRESH_4,
        GROUPS_1, GROUPS_2, GROUPS_3, FORNODE_1, FORNODE_2, FORNODE_3, NODES_1, NODES_2, NODES_3,
        NODES_4, NODES_5, NODES_6, SIZE_1, SIZE_2, SIZE_3, SIZE_4, SIZE_5, DECREASE_1, DECREASE_2,
        DECREASE_3, DELETE_1, DELETE_2, DELETE_3, DELETE_4, DELETE_5, DELETE_6, DELETE_7,
        TEMPLATE_1, TEMPLATE_2, TEMPLATE_3, TEMPLATE_4, TEMPLATE_5, OPTIONS_1, OPTIONS_2, GPU_1,
        PRICE_1, ERR_1, ERR_2, CLEANUP_1,
    ],
};

/// What `scalewright doctor` holds a provider and its cluster to.
pub const DOCTOR: &Suite = &Suite {
    name: "doctor",
    rules: &[
        GROUPS_2, NODES_1, TEMPLATE_4, CLUSTER_1, CLUSTER_2, CLUSTER_3, CLUSTER_4, CLUSTER_5,
    ],
};

/// What `scalewright check --expander` holds a gRPC expander to.
pub const EXPANDER: &Suite = &Suite {
    name: "expander",
    rules: &[EXP_1, EXP_2, EXP_3, EXP_4, EXP_5, EXP_6],
};

/// What `scalewright check --karpenter` holds a provider behind the Karpenter bridge to.
pub const KARPENTER: &Suite = &Suite {
    name: "karpenter",
    rules: &[
        KARP_CREATE_1,
        KARP_CREATE_2,
        KARP_CREATE_3,
        KARP_CREATE_4,
        KARP_CREATE_5,
        KARP_CREATE_6,
        KARP_CREATE_7,
        KARP_CREATE_8,
        KARP_CREATE_9,
        KARP_CREATE_10,
        KARP_CREATE_11,
        KARP_CREATE_12,
        KARP_DELETE_1,
        KARP_DELETE_2,
        KARP_DELETE_3,
        KARP_GET_1,
        KARP_LIST_1,
        KARP_LIST_2,
        KARP_LIST_3,
        KARP_TYPES_1,
        KARP_TYPES_2,
        KARP_TYPES_3,
        KARP_TYPES_4,
        KARP_TYPES_5,
        KARP_TYPES_6,
        KARP_NODE_1,
        KARP_NODE_2,
        KARP_DRIFT_1,
        KARP_CLASS_1,
        KARP_CLASS_2,
        KARP_BRIDGE_1,
        KARP_BRIDGE_2,
        KARP_BRIDGE_3,
    ],
};

const SUITES: &[&Suite] = &[AUTOSCALER, DOCTOR, EXPANDER, KARPENTER];

/// Every rule, once.
pub fn all() -> Vec<&'static Rule> {
    let mut all = Vec::new();
    for rule in SUITES.iter().flat_map(|suite| suite.rules) {
        if !all.contains(rule) {
            all.push(*rule);
        }
    }
    all
}

/// The rule with this ID, in upper or lower case.
pub fn find(id: &str) -> Option<&'static Rule> {
    all()
        .into_iter()
        .find(|rule| rule.id.eq_ignore_ascii_case(id))
}

impl Rule {
    /// The rule's page, relative to the root of the repository.
    pub fn url(&self) -> String {
        format!("book/src/{}", self.page)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Must => "MUST",
            Self::Should => "SHOULD",
        })
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::UpstreamCode => "upstream's code relies on it",
            Self::UpstreamDocs => "upstream documents it",
            Self::Advice => "this book advises it",
        })
    }
}
