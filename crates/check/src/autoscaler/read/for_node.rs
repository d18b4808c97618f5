//! From a node to its group.

use scalewright_proto::externalgrpc::{ExternalGrpcNode, NodeGroup};
use tokio::time::sleep;

use super::{Group, groups::describe};
use crate::{
    Labels,
    autoscaler::{
        nodes,
        session::{BETWEEN_LOOKS, LOOKS, Session},
        view::{Instance, View},
    },
    rules::*,
};

/// Keeps the check short on a large group.
const MOST_MEMBERS: usize = 100;

pub async fn check_members(session: &mut Session, group: &NodeGroup, view: &View) {
    if session.findings.is_broken(NODES_2) {
        session.findings.note(FORNODE_2, "fix NODES-2 first");
        return session.findings.note(FORNODE_3, "fix NODES-2 first");
    }
    let mut members: Vec<_> = view.live().collect();
    // Placeholders and booting machines are the ones that an index tends to miss.
    members.sort_by_key(|instance| !(instance.has_failed() || instance.is_booting()));
    if members.len() > MOST_MEMBERS {
        session.findings.note(
            FORNODE_2,
            format!("only {MOST_MEMBERS} instances of each group were tried"),
        );
    }
    for instance in members.into_iter().take(MOST_MEMBERS) {
        if !check_member(session, group, instance).await {
            return;
        }
    }
}

/// Returns whether to go on with the group's other members.
async fn check_member(session: &mut Session, group: &NodeGroup, instance: &Instance) -> bool {
    let node = nodes::stand_in(&instance.id, instance.has_failed());
    let sent = format!("NodeGroupForNode({})", nodes::describe(&node));
    let mut listed = vec![group.clone()];
    for look in 1..=LOOKS {
        let answer = session.client.group_of(&node).await;
        if let Ok(Some(found)) = &answer
            && found.id == group.id
        {
            session.findings.tested(FORNODE_2);
            let is_listed = listed
                .iter()
                .any(|listed| describe(listed) == describe(found));
            if is_listed
                || session.findings.is_broken(GROUPS_3)
                || session.findings.is_broken(GROUPS_1)
            {
                session.findings.tested(FORNODE_3);
                return true;
            }
        }
        if let Err(failure) = &answer
            && !failure.is_refusal()
        {
            session.blame(FORNODE_2, failure).await;
            return false;
        }
        // The instance may have gone or swapped its ID, and the group's bounds may have changed.
        if !session
            .view(&group.id)
            .await
            .is_some_and(|view| view.has(&instance.id))
        {
            return true;
        }
        listed = session.client.groups().await.unwrap_or_default();
        if look < LOOKS {
            sleep(BETWEEN_LOOKS).await;
            continue;
        }
        let owner = describe(group);
        match answer {
            Err(failure) => session.blame(FORNODE_2, &failure).await,
            Ok(None) => session.findings.broken(
                FORNODE_2,
                &sent,
                format!("no group, though {owner} lists it"),
            ),
            Ok(Some(found)) => {
                let is_another =
                    found.id != group.id && listed.iter().any(|listed| listed.id == found.id);
                let rule = if is_another { FORNODE_2 } else { FORNODE_3 };
                session.findings.broken(
                    rule,
                    &sent,
                    format!("{}, though it is listed in {owner}", describe(&found)),
                );
            }
        }
    }
    false
}

pub async fn check_foreign_nodes(session: &mut Session, groups: &[Group]) {
    let control_plane = Labels::from([(
        "node-role.kubernetes.io/control-plane".into(),
        String::new(),
    )]);
    let foreign_nodes = [
        nodes::registered("scalewright-check-control-plane", "", control_plane),
        nodes::registered(
            "scalewright-check-foreign",
            nodes::FOREIGN_ID,
            Labels::new(),
        ),
        nodes::registered(
            "scalewright-check-malformed",
            "not a provider ID",
            Labels::new(),
        ),
    ];
    for node in foreign_nodes {
        if let Some(group) = ask(session, &node).await {
            let sent = format!("NodeGroupForNode({})", nodes::describe(&node));
            session.findings.broken(FORNODE_1, sent, describe(&group));
        }
    }
    // A provider may claim these or not, as long as it answers.
    for group in groups {
        ask(session, &nodes::upcoming(group.id(), "", group.labels())).await;
        if let Some(instance) = group.view.iter().flat_map(View::running).next() {
            check_vanished(session, &lookalike(&instance.id)).await;
        }
    }
}

/// Asks about a Node whose machine is gone.
pub async fn check_vanished(session: &mut Session, id: &str) {
    ask(
        session,
        &nodes::registered("scalewright-check-vanished", id, Labels::new()),
    )
    .await;
}

async fn ask(session: &mut Session, node: &ExternalGrpcNode) -> Option<NodeGroup> {
    let answer = session.client.group_of(node).await;
    session.expect(FORNODE_1, answer).await.flatten()
}

/// An ID of the same form, with another ending. It is only ever looked up.
fn lookalike(id: &str) -> String {
    let ending = id
        .chars()
        .rev()
        .take_while(char::is_ascii_alphanumeric)
        .take(4)
        .count();
    let digit = if id.ends_with('9') { "8" } else { "9" };
    format!(
        "{}{}",
        &id[..id.len() - ending],
        digit.repeat(ending.max(1))
    )
}
