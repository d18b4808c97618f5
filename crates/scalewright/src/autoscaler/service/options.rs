//! Per-group options. An options message replaces the autoscaler's settings as a whole.

use std::time::Duration;

use scalewright_proto::{externalgrpc::NodeGroupAutoscalingOptions as Options, kubernetes as k8s};

use crate::GroupOptions;

/// The defaults with the group's overrides, or `None` where any message would do harm.
pub(super) fn apply(overrides: &GroupOptions, defaults: &Options) -> Option<Options> {
    if overrides.is_empty() {
        return None;
    }
    // Releases before 1.29 send no provision time, and would read the answer's as zero.
    let provision = read(
        defaults.max_node_provision_duration,
        defaults.max_node_provision_time,
    )?;
    let provision = overrides.max_node_provision_time.unwrap_or(provision);
    let unneeded = overrides.scale_down_unneeded_time.or_else(|| {
        read(
            defaults.scale_down_unneeded_duration,
            defaults.scale_down_unneeded_time,
        )
    })?;
    let unready = overrides.scale_down_unready_time.or_else(|| {
        read(
            defaults.scale_down_unready_duration,
            defaults.scale_down_unready_time,
        )
    })?;
    if provision.is_zero() {
        return None;
    }
    Some(Options {
        scale_down_utilization_threshold: overrides
            .scale_down_utilization_threshold
            .unwrap_or(defaults.scale_down_utilization_threshold),
        scale_down_gpu_utilization_threshold: overrides
            .scale_down_gpu_utilization_threshold
            .unwrap_or(defaults.scale_down_gpu_utilization_threshold),
        zero_or_max_node_scaling: overrides
            .zero_or_max_node_scaling
            .unwrap_or(defaults.zero_or_max_node_scaling),
        ignore_daemon_sets_utilization: overrides
            .ignore_daemon_sets_utilization
            .unwrap_or(defaults.ignore_daemon_sets_utilization),
        scale_down_unneeded_time: Some(old(unneeded)),
        scale_down_unready_time: Some(old(unready)),
        max_node_provision_time: Some(old(provision)),
        scale_down_unneeded_duration: Some(unneeded.try_into().ok()?),
        scale_down_unready_duration: Some(unready.try_into().ok()?),
        max_node_provision_duration: Some(provision.try_into().ok()?),
    })
}

/// A negative time reads as zero, which the autoscaler's timers treat alike.
fn read(new: Option<prost_types::Duration>, old: Option<k8s::Duration>) -> Option<Duration> {
    let new = new.map(|new| new.try_into().unwrap_or_default());
    new.or(old.map(|old| Duration::from_nanos(old.duration.try_into().unwrap_or_default())))
}

fn old(duration: Duration) -> k8s::Duration {
    k8s::Duration {
        duration: duration.as_nanos().try_into().unwrap_or(i64::MAX),
    }
}
