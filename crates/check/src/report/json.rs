//! The report for scripts. Keys may be added, and are never renamed.

use serde_json::{Value, json};

use super::{Evidence, Limit, Outcome, Report, Status, Verdict};
use crate::rules::Basis;

pub fn render(report: &Report) -> String {
    let serves = report
        .serves
        .as_ref()
        .map(|runs| runs.iter().map(ToString::to_string).collect::<Vec<_>>());
    let object = json!({
        "suite": report.suite,
        "address": report.address,
        "verdict": match report.verdict() {
            Verdict::Holds => "holds",
            Verdict::Broken => "broken",
            Verdict::Incomplete => "incomplete",
        },
        "incomplete": report.why_incomplete(),
        "strict": report.strict,
        "autoscalerVersion": report.release.map(|release| release.to_string()),
        "judgedAs": report.release.map(|release| release.judged_as().to_string()),
        "serves": serves,
        "cannotServe": report.limits.iter().map(limit).collect::<Vec<_>>(),
        "leftBehind": report.left_behind,
        "rules": report.outcomes.iter().map(outcome).collect::<Vec<_>>(),
    });
    format!("{object:#}\n")
}

fn outcome(outcome: &Outcome) -> Value {
    let rule = outcome.rule;
    json!({
        "id": rule.id,
        "status": match outcome.status {
            Status::Passed => "passed",
            Status::Failed => "failed",
            Status::Warned => "warned",
            Status::NotChecked => "not-checked",
            Status::Skipped => "skipped",
        },
        "level": rule.level.to_string(),
        "basis": match rule.basis {
            Basis::UpstreamCode => "upstream-code",
            Basis::UpstreamDocs => "upstream-docs",
            Basis::Advice => "advice",
        },
        "releases": rule.releases.to_string(),
        "summary": rule.summary,
        "harm": rule.harm,
        "fix": rule.fix,
        "url": rule.url(),
        "evidence": outcome.evidence.iter().map(evidence).collect::<Vec<_>>(),
        "notes": outcome.notes,
    })
}

fn limit(limit: &Limit) -> Value {
    json!({"releases": limit.releases.to_string(), "rule": limit.rule.id, "evidence": evidence(&limit.evidence)})
}

fn evidence(evidence: &Evidence) -> Value {
    json!({"sent": evidence.sent, "got": evidence.got})
}
