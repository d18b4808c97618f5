//! The autoscaler's settings that a group can override.

use std::time::Duration;

/// The settings of Cluster Autoscaler that one group overrides. `None` keeps the value of the
/// flag of the same name.
///
/// Any override makes Cluster Autoscaler 1.35 and later allow the group's nodes no start-up time.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GroupOptions {
    /// The share of a node's CPU or memory, from 0 to 1, below which it may be removed.
    pub scale_down_utilization_threshold: Option<f64>,
    /// The same, for the GPUs of a node that has some.
    pub scale_down_gpu_utilization_threshold: Option<f64>,
    /// How long a ready node must be unneeded before it is removed.
    pub scale_down_unneeded_time: Option<Duration>,
    /// How long an unready node must be unneeded before it is removed.
    pub scale_down_unready_time: Option<Duration>,
    /// How long a new machine may take to join. It must not be zero.
    pub max_node_provision_time: Option<Duration>,
    /// Whether the group is only ever empty or full.
    pub zero_or_max_node_scaling: Option<bool>,
    /// Whether the pods of DaemonSets are left out of a node's utilisation.
    pub ignore_daemon_sets_utilization: Option<bool>,
}

impl GroupOptions {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These options, with `others` filling the gaps.
    pub(crate) fn or(&self, others: &Self) -> Self {
        Self {
            scale_down_utilization_threshold: self
                .scale_down_utilization_threshold
                .or(others.scale_down_utilization_threshold),
            scale_down_gpu_utilization_threshold: self
                .scale_down_gpu_utilization_threshold
                .or(others.scale_down_gpu_utilization_threshold),
            scale_down_unneeded_time: self
                .scale_down_unneeded_time
                .or(others.scale_down_unneeded_time),
            scale_down_unready_time: self
                .scale_down_unready_time
                .or(others.scale_down_unready_time),
            max_node_provision_time: self
                .max_node_provision_time
                .or(others.max_node_provision_time),
            zero_or_max_node_scaling: self
                .zero_or_max_node_scaling
                .or(others.zero_or_max_node_scaling),
            ignore_daemon_sets_utilization: self
                .ignore_daemon_sets_utilization
                .or(others.ignore_daemon_sets_utilization),
        }
    }
}
