//! Groups that are served, and that the autoscaler could not grow.

use scalewright_proto::externalgrpc::NodeGroup;

use crate::{autoscaler::session::Session, rules::CLUSTER_5};

/// In a group's debug string, the kit gives the cause after these words.
const CANNOT_GROW: &str = "it cannot grow: ";

pub async fn check(session: &mut Session, group: &NodeGroup) {
    session.findings.tested(CLUSTER_5);
    if group.debug.contains(CANNOT_GROW) {
        let sent = format!("NodeGroups(), for group {:?}", group.id);
        return session.findings.broken(CLUSTER_5, sent, &group.debug);
    }
    // A group that keeps a Node needs no template, since the autoscaler copies that Node.
    if group.min_size > 0 || group.max_size == 0 {
        return;
    }
    match session.client.template(&group.id).await {
        Ok(_) => {}
        Err(failure) if !session.is_fair(&group.id, &failure).await => {}
        Err(failure) if failure.is_refusal() => {
            let got = format!("{failure}, for a group that may shrink to zero");
            session.findings.broken(CLUSTER_5, &failure.sent, got);
        }
        Err(failure) => session.blame(CLUSTER_5, &failure).await,
    }
}
