//! Machines that carry this cluster's name, and that no autoscaler here will ever delete.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::warn;

use super::Cluster;
use crate::{
    Machine, State,
    metrics::{self, Scrape},
    model::marks::Owner,
};

/// What a source reported is dropped when it has been silent for this long.
const REPORT_KEPT: Duration = Duration::from_secs(60 * 60);

/// What a version of the configuration looks after.
pub(crate) struct Served<'a> {
    pub has_group: &'a dyn Fn(&str) -> bool,
    pub karpenter: bool,
}

/// Why a machine is a stray, and the group or class that its marks name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stray {
    pub reason: StrayReason,
    pub group: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StrayReason {
    GroupRemoved,
    KarpenterOff,
    NoNode,
    OtherCluster,
    /// It has some cluster's UID, and this process has no cluster.
    Unattached,
    ClusterRenamed,
    DamagedMarks,
}

impl StrayReason {
    fn label(self) -> &'static str {
        match self {
            Self::GroupRemoved => "group_removed",
            Self::KarpenterOff => "karpenter_off",
            Self::NoNode => "no_node",
            Self::OtherCluster | Self::Unattached => "other_cluster",
            Self::ClusterRenamed => "cluster_renamed",
            Self::DamagedMarks => "damaged_tags",
        }
    }
}

impl fmt::Display for StrayReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GroupRemoved => "the group is not in the configuration",
            Self::KarpenterOff => "launched for Karpenter, whose service is off",
            Self::NoNode => "neither a cluster's UID in the tags nor a Node here",
            Self::OtherCluster => "the UID in the tags is not that of the attached cluster",
            Self::Unattached => {
                "a cluster's UID in the tags; pass --kubeconfig to see if it is yours"
            }
            Self::ClusterRenamed => "a Node here, but another `cluster` name in the tags",
            Self::DamagedMarks => "the tags are incomplete or contradict each other",
        })
    }
}

impl Cluster {
    /// Reports the strays in one account's list. `has_group` speaks for the configuration.
    pub fn report_strays(
        self: &Arc<Self>,
        source: &str,
        machines: &[Machine],
        has_group: &dyn Fn(&str) -> bool,
    ) {
        // Another release may serve the other autoscaler.
        let [groups, claims] = Owner::ALL.map(|owner| self.writer(owner));
        let groups_are_others = !groups.is_wanted() && groups.is_held_elsewhere();
        let served = Served {
            has_group: &|group| groups_are_others || has_group(group),
            karpenter: claims.is_wanted() || claims.is_held_elsewhere(),
        };
        let strays = machines.iter().filter_map(|it| self.stray(it, &served));
        self.strays.report(source, strays);
    }

    /// `None` for a machine that is looked after, is on its way out, or is none of our business.
    pub fn stray(&self, machine: &Machine, served: &Served<'_>) -> Option<Stray> {
        let Machine { id, marks, .. } = machine;
        if marks.cluster() != Some(&self.name) || machine.state == State::Deleting {
            return None;
        }
        let (reason, group) = if let Some(group) = marks.group_in(&self.name) {
            let reason = if !self.may_own(id, marks) {
                match self.uid() {
                    Some(_) => StrayReason::OtherCluster,
                    None => StrayReason::Unattached,
                }
            } else if !self.is_named_by(marks) && !self.nodes().has(id) {
                StrayReason::NoNode
            } else if (served.has_group)(group) {
                return None;
            } else {
                StrayReason::GroupRemoved
            };
            (reason, group.to_owned())
        } else if let Some(claim) = marks.claim_in(&self.name) {
            // With no cluster of our own, the bridge says which UID is meant.
            let reason = if self.uid().is_some() && !self.may_own(id, marks) {
                StrayReason::OtherCluster
            } else if served.karpenter {
                return None;
            } else {
                StrayReason::KarpenterOff
            };
            (reason, metrics::class_as_group(&claim.class))
        } else {
            (StrayReason::DamagedMarks, String::new())
        };
        Some(Stray { reason, group })
    }
}

type Counts = BTreeMap<Stray, u32>;

/// The strays that each source, such as one account's list, last reported.
#[derive(Default)]
pub(crate) struct Strays(Mutex<HashMap<String, (Instant, Counts)>>);

impl Strays {
    /// Logs what is new since the source's last report.
    pub fn report(&self, source: &str, strays: impl IntoIterator<Item = Stray>) {
        let mut counts = Counts::new();
        for stray in strays {
            *counts.entry(stray).or_default() += 1;
        }
        let mut sources = self.0.lock();
        let earlier = sources.remove(source).map(|(_, counts)| counts);
        let earlier = earlier.unwrap_or_default();
        for (stray, count) in &counts {
            if earlier.get(stray).is_none_or(|before| count > before) {
                warn!(
                    group = %stray.group, count, why = %stray.reason,
                    "stray machines, which nothing will delete: the `machines` command lists them"
                );
            }
        }
        sources.retain(|_, (at, _)| at.elapsed() < REPORT_KEPT);
        sources.insert(source.to_owned(), (Instant::now(), counts));
    }

    pub(super) fn measure(&self, scrape: &mut Scrape) {
        let mut total = Counts::new();
        for (_, counts) in self.0.lock().values() {
            for (stray, count) in counts {
                *total.entry(stray.clone()).or_default() += count;
            }
        }
        for (Stray { reason, group }, count) in &total {
            scrape.set(&metrics::STRAY_MACHINES, &[reason.label(), group], *count);
        }
    }
}
