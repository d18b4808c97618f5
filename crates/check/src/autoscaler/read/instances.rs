//! Instances: their IDs, states and errors, and their number against the target.

use std::collections::{BTreeMap, BTreeSet};

use scalewright_proto::externalgrpc::instance_status::InstanceState;
use tokio::time::sleep;

use super::Group;
use crate::{
    autoscaler::{
        session::{BETWEEN_LOOKS, LOOKS, Session},
        view::{Instance, View},
    },
    findings::Findings,
    rules::*,
};

const LONGEST_CODE: usize = 64;

pub async fn check(session: &mut Session, groups: &[Group]) {
    let mut owners = BTreeMap::new();
    let mut unsettled = Vec::new();
    for group in groups {
        let Some(view) = &group.view else { continue };
        inspect(&mut session.findings, group.id(), view);
        check_ids_last(session, group.id(), view).await;
        for id in view.live_ids().into_iter().filter(|id| !id.is_empty()) {
            if let Some(first) = owners.insert(id, group.id()) {
                check_shared(session, id, first, group.id()).await;
            }
        }
        session.findings.tested(SIZE_1);
        if view.target < 0 {
            let sent = format!("NodeGroupTargetSize({:?})", group.id());
            session
                .findings
                .broken(SIZE_1, sent, view.target.to_string());
        } else if view.gap() != 0 {
            unsettled.push(group.id());
        }
    }
    check_sizes(session, unsettled).await;
}

/// The rules that a single answer can break.
pub fn inspect(findings: &mut Findings, group: &str, view: &View) {
    let sent = format!("NodeGroupNodes({group:?})");
    let mut ids = BTreeSet::new();
    for instance in &view.instances {
        let id = &instance.id;
        findings.tested(NODES_2);
        findings.tested(NODES_4);
        if id.is_empty() {
            findings.broken(NODES_2, &sent, "an instance with an empty ID");
        } else if !ids.insert(id) {
            findings.broken(NODES_2, &sent, format!("{id:?} twice"));
        } else if instance.state == InstanceState::InstanceRunning && !id.contains("://") {
            findings.suspect(
                NODES_1,
                &sent,
                format!("the ID {id:?}, though a provider ID is nearly always CLOUD://MACHINE"),
            );
        }
        if instance.state == InstanceState::Unspecified && instance.error.is_none() {
            findings.broken(NODES_4, &sent, format!("{id:?} with no state"));
        }
        inspect_error(findings, &sent, instance);
    }
}

fn inspect_error(findings: &mut Findings, sent: &str, instance: &Instance) {
    let Instance {
        id,
        state,
        error: Some(error),
    } = instance
    else {
        return;
    };
    let (code, class) = (&error.error_code, error.instance_error_class);
    if *state == InstanceState::InstanceDeleting {
        return;
    }
    findings.tested(NODES_5);
    if *state != InstanceState::InstanceCreating {
        return findings.broken(
            NODES_5,
            sent,
            format!(
                "{id:?} with the error {code:?} in state {}",
                state.as_str_name()
            ),
        );
    }
    if code.is_empty() {
        return findings.broken(
            NODES_5,
            sent,
            format!("{id:?} with an errorMessage and no errorCode"),
        );
    }
    findings.tested(NODES_6);
    if ![1, 99].contains(&class) {
        findings.broken(NODES_6, sent, format!("{id:?} with error class {class}"));
    }
    if code.len() > LONGEST_CODE || code.split_whitespace().count() > 3 {
        findings.broken(
            NODES_6,
            sent,
            format!("{id:?} with a sentence for an errorCode: {code:?}"),
        );
    }
}

/// Machines come and go, but they are not all replaced between every two calls.
async fn check_ids_last(session: &mut Session, group: &str, view: &View) {
    let running = |view: &View| {
        view.running()
            .map(|instance| instance.id.clone())
            .collect::<BTreeSet<_>>()
    };
    let mut last = running(view);
    for _ in 0..2 * LOOKS {
        let Some(next) = session.view(group).await.as_ref().map(running) else {
            return;
        };
        if next.is_empty() || next.len() != last.len() || !next.is_disjoint(&last) {
            return;
        }
        last = next;
    }
    let sent = format!("NodeGroupNodes({group:?}), {} times", 2 * LOOKS);
    session.findings.broken(
        NODES_2,
        sent,
        "new IDs for all the running machines, every time",
    );
}

async fn check_shared(session: &mut Session, id: &str, first: &str, second: &str) {
    if session.findings.is_broken(NODES_2) {
        return;
    }
    // It may have moved from one group to the other between the two reads.
    for group in [first, second, first] {
        if !session.view(group).await.is_some_and(|view| view.has(id)) {
            return;
        }
    }
    let sent = format!("NodeGroupNodes({first:?}) and NodeGroupNodes({second:?})");
    session
        .findings
        .broken(NODES_2, sent, format!("{id:?} in both"));
}

/// A gap that lasts a moment may last ten minutes and still close, so reads alone cannot condemn it.
async fn check_sizes(session: &mut Session, mut unsettled: Vec<&str>) {
    for look in 1..=LOOKS {
        if unsettled.is_empty() {
            return;
        }
        sleep(BETWEEN_LOOKS).await;
        for group in std::mem::take(&mut unsettled) {
            match session.view(group).await.filter(|view| view.gap() != 0) {
                Some(view) if look == LOOKS => session.findings.undecided(
                    SIZE_1,
                    format!("group {group:?} has {view}, which is right only while machines come or go: look again later"),
                ),
                Some(_) => unsettled.push(group),
                None => {}
            }
        }
    }
}
