//! Logs and counts each call. Nothing here can reach a pod.

use tracing::{error, info, warn};

use super::{Answer, Stance};
use crate::{
    Error,
    metrics::{EXPANDER_DECISIONS, EXPANDER_OPTIONS},
};

pub(super) fn answer(answer: &Answer) {
    for verdict in &answer.verdicts {
        let (group, stance) = (verdict.group.as_str(), verdict.stance.as_str());
        let reason = verdict.reason;
        let detail = Some(verdict.detail.as_str()).filter(|detail| !detail.is_empty());
        info!(group, verdict = stance, reason, detail, "judged an option");
        EXPANDER_OPTIONS.with(&[stance, reason, group]).inc();
    }

    let (offered, kept) = (answer.verdicts.len(), answer.groups.len());
    let mut stances = answer.verdicts.iter().map(|verdict| verdict.stance);
    let decision = match kept {
        _ if offered == 0 => "no-options",
        0 => "veto",
        _ if stances.all(|stance| stance == Stance::NoPreference) => "no-preference",
        _ => "choice",
    };
    EXPANDER_DECISIONS.with(&[decision]).inc();
    if offered > 0 && kept == 0 {
        warn!(
            offered,
            "vetoed every option: Cluster Autoscaler from 1.32 leaves the pods pending, and earlier releases ignore this"
        );
    } else {
        info!(offered, kept, decision, "answered");
    }
}

pub(super) fn failure(error: &Error) {
    error!("no answer, so the autoscaler keeps every option: {error}");
    EXPANDER_DECISIONS.with(&["error"]).inc();
}
