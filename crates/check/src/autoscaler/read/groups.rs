//! The list of groups.

use std::collections::BTreeSet;

use scalewright_proto::externalgrpc::NodeGroup;

use crate::{
    autoscaler::session::{LOOKS, Session},
    rules::{GROUPS_1, GROUPS_3},
};

/// Returns the groups that can be asked about: one for each ID that is not empty.
pub async fn check(session: &mut Session, listed: Vec<NodeGroup>) -> Vec<NodeGroup> {
    check_steady(session, &listed).await;

    session.findings.tested(GROUPS_1);
    let mut ids = BTreeSet::new();
    let mut usable = Vec::new();
    for group in listed {
        let NodeGroup {
            id,
            min_size,
            max_size,
            ..
        } = &group;
        let mut report = |got: String| session.findings.broken(GROUPS_1, "NodeGroups()", got);
        if id.is_empty() {
            report("a group with an empty ID".to_owned());
        } else if !ids.insert(id.clone()) {
            report(format!("two groups with the ID {id:?}"));
        } else {
            if *min_size < 0 || min_size > max_size {
                report(format!(
                    "group {id:?} with minSize {min_size} and maxSize {max_size}"
                ));
            }
            usable.push(group);
        }
    }
    usable
}

/// A live autoscaler's Refresh explains one change, but not one in every other answer.
async fn check_steady(session: &mut Session, listed: &[NodeGroup]) {
    let mut last = outline(listed);
    let mut changes = Vec::new();
    for _ in 0..2 * LOOKS {
        let answer = session.client.groups().await;
        let Some(next) = session
            .expect(GROUPS_3, answer)
            .await
            .as_deref()
            .map(outline)
        else {
            return;
        };
        changes.extend(next.symmetric_difference(&last).next().cloned());
        last = next;
    }
    if changes.len() >= LOOKS {
        let sent = format!("NodeGroups(), {} times with no Refresh", 2 * LOOKS);
        let got = format!("{} changes, the first to {}", changes.len(), changes[0]);
        session.findings.broken(GROUPS_3, sent, got);
    }
}

fn outline(groups: &[NodeGroup]) -> BTreeSet<String> {
    groups.iter().map(describe).collect()
}

pub fn describe(group: &NodeGroup) -> String {
    format!(
        "group {:?} ({} to {})",
        group.id, group.min_size, group.max_size
    )
}
