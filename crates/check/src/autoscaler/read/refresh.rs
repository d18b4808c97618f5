//! Refresh, and what the provider said before it.

use std::collections::BTreeSet;

use scalewright_client::text::count;
use scalewright_proto::externalgrpc::NodeGroup;

use crate::{
    Error,
    autoscaler::{session::Session, view::View},
    rpc::Failure,
    rules::*,
};

type Listing = Result<Vec<NodeGroup>, Failure>;

/// Returns the groups as they are after Refresh. `alone` means that no autoscaler is attached.
pub async fn check(
    session: &mut Session,
    first: Listing,
    alone: bool,
) -> Result<Vec<NodeGroup>, Error> {
    if first
        .as_ref()
        .is_err_and(|failure| !failure.is_refusal() || failure.is_unimplemented())
    {
        return session.require_groups(first, "");
    }
    let mut before = Vec::new();
    for group in first.iter().flatten() {
        let view = View::read(&session.client, &group.id).await;
        // A view that a second read contradicts was caught in the middle of a change.
        let again = View::read(&session.client, &group.id).await;
        if view.as_ref().ok() == again.as_ref().ok()
            || view.as_ref().is_err_and(|failure| !failure.is_refusal())
        {
            before.push((group.id.clone(), view));
        }
    }

    let mut lists = Vec::new();
    for _ in 0..3 {
        let answer = session.client.refresh().await;
        if session.expect(REFRESH_1, answer).await.is_none() {
            break;
        }
        lists.extend(session.client.groups().await);
    }
    if session.findings.stopped.is_some() {
        return session.require_groups(first, "");
    }
    let groups = session.require_groups(session.client.groups().await, "")?;
    if lists.is_empty() {
        session.findings.note(REFRESH_2, "no Refresh succeeded");
        return Ok(groups);
    }
    check_ids_last(session, &lists);

    session.findings.tested(REFRESH_2);
    session.findings.note(
        REFRESH_2,
        "it shows only on a server that has had no Refresh since it started",
    );
    let afterwards = format!("then {} after Refresh", count(groups.len(), "group"));
    match first {
        Err(failure) => session.findings.broken(
            REFRESH_2,
            "NodeGroups()",
            format!("{failure}, {afterwards}"),
        ),
        Ok(list) if list.is_empty() => session.findings.broken(
            REFRESH_2,
            "NodeGroups()",
            format!("no groups, {afterwards}"),
        ),
        Ok(_) => compare_views(session, before, alone).await,
    }
    Ok(groups)
}

/// One Refresh may retire a group. Losing one at every Refresh means that IDs are made afresh.
fn check_ids_last(session: &mut Session, lists: &[Vec<NodeGroup>]) {
    let ids = |list: &Vec<NodeGroup>| {
        list.iter()
            .map(|group| group.id.clone())
            .collect::<BTreeSet<_>>()
    };
    let lists: Vec<_> = lists.iter().map(ids).collect();
    if let [first, second, third] = lists.as_slice()
        && !first.is_subset(second)
        && !second.is_subset(third)
    {
        let got = format!("the IDs {first:?}, then {second:?}, then {third:?}");
        session
            .findings
            .broken(GROUPS_1, "Refresh() and NodeGroups(), three times", got);
    }
}

async fn compare_views(
    session: &mut Session,
    before: Vec<(String, Result<View, Failure>)>,
    alone: bool,
) {
    let all_empty = before
        .iter()
        .all(|(_, view)| view.as_ref().is_ok_and(View::is_empty));
    for (id, before) in before {
        let Ok(after) = View::read(&session.client, &id).await else {
            continue;
        };
        let was = match before {
            Err(failure) if failure.is_refusal() => failure.to_string(),
            Err(failure) => {
                session.blame(GROUPS_2, &failure).await;
                continue;
            }
            // With an autoscaler attached, a size may change for good reasons at any moment.
            Ok(view) if alone && all_empty && after.running().next().is_some() => view.to_string(),
            Ok(view)
                if view.target == 0
                    && after.target > 0
                    && after.gap() == 0
                    && view.live_ids() == after.live_ids() =>
            {
                view.to_string()
            }
            Ok(_) => continue,
        };
        let sent = format!("NodeGroupTargetSize({id:?}) and NodeGroupNodes({id:?})");
        session.findings.broken(
            REFRESH_2,
            sent,
            format!("{was}, then {after} after Refresh"),
        );
    }
}
