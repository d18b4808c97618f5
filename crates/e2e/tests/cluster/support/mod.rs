//! The part of the harness that only these tests need.

pub mod api;
pub mod control_plane;
pub mod objects;
pub mod procfs;
pub mod programs;

use scalewright_lab::timeline::Timeline;
use scalewright_proto::expander::{BestOptionsRequest, ExpansionOption};

pub fn timeline_text(timeline: &Timeline) -> String {
    let line = |entry| format!("{entry}\n");
    timeline.entries.iter().map(line).collect()
}

/// Asks an expander to choose between adding one node to either group.
pub fn choice_between(groups: [&str; 2]) -> BestOptionsRequest {
    let option = |group: &str| ExpansionOption {
        node_group_id: group.to_owned(),
        node_count: 1,
        ..Default::default()
    };
    BestOptionsRequest {
        options: groups.map(option).into(),
        ..Default::default()
    }
}
