//! What has been learnt about each rule, and the report that it adds up to.

use std::collections::BTreeMap;

use scalewright_client::{Secrets, text::excerpt};

use crate::{
    Error, Evidence, Limit, Outcome, Release, Releases, Report, Status,
    rules::{self, Level, Needs, Rule, Suite},
};

/// How to judge what is found.
#[derive(Clone, Default)]
pub struct Policy {
    pub release: Option<Release>,
    pub skipped: Vec<String>,
    pub strict: bool,
}

pub struct Findings {
    pub policy: Policy,
    /// Why the check ended early.
    pub stopped: Option<String>,
    pub left_behind: Vec<String>,
    pub secrets: Secrets,
    suite: &'static Suite,
    records: BTreeMap<&'static str, Record>,
    limits: Vec<Limit>,
}

#[derive(Default)]
struct Record {
    held: bool,
    /// Whether any evidence is proof, and not only a sign.
    proven: bool,
    undecided: bool,
    evidence: Vec<Evidence>,
    notes: Vec<String>,
}

impl Findings {
    pub fn new(suite: &'static Suite, policy: Policy) -> Result<Self, Error> {
        if let Some(id) = policy.skipped.iter().find(|id| rules::find(id).is_none()) {
            return Err(Error::new(format!(
                "there is no rule {id:?} to skip; IDs look like DELETE-5"
            )));
        }
        Ok(Self {
            policy,
            stopped: None,
            left_behind: Vec::new(),
            secrets: Secrets::default(),
            suite,
            records: BTreeMap::new(),
            limits: Vec::new(),
        })
    }

    fn record(&mut self, rule: &Rule) -> &mut Record {
        self.records.entry(rule.id).or_default()
    }

    /// The rule was put to the test. It holds unless some evidence says otherwise.
    pub fn tested(&mut self, rule: &Rule) {
        self.record(rule).held = true;
    }

    pub fn broken(&mut self, rule: &Rule, sent: impl AsRef<str>, got: impl AsRef<str>) {
        self.suspect(rule, sent, got);
        self.record(rule).proven = true;
    }

    /// A correct provider could do this on purpose, so it is a warning even under a MUST.
    pub fn suspect(&mut self, rule: &Rule, sent: impl AsRef<str>, got: impl AsRef<str>) {
        let evidence = Evidence::new(
            &self.secrets.hide(sent.as_ref()),
            &self.secrets.hide(got.as_ref()),
        );
        let known = &mut self.record(rule).evidence;
        // Repeats come from polling, so they are recent, and a long list need not be searched.
        if !known.iter().rev().take(100).any(|old| *old == evidence) {
            known.push(evidence);
        }
    }

    /// Broken for some releases. Unless one of them is being judged, that only rules them out.
    pub fn broken_for(&mut self, releases: Releases, rule: &'static Rule, sent: &str, got: &str) {
        match self.policy.release {
            Some(release) if releases.contains(release) => self.broken(rule, sent, got),
            Some(_) => {}
            None if !self.wants(rule) => {}
            None if self.limits.iter().any(|limit| limit.releases == releases) => {}
            None => self.limits.push(Limit {
                releases,
                rule,
                evidence: Evidence::new(sent, got),
            }),
        }
    }

    /// Says why the rule, or a part of it, was not tested.
    pub fn note(&mut self, rule: &Rule, note: impl AsRef<str>) {
        let note = excerpt(&self.secrets.hide(note.as_ref()));
        let notes = &mut self.record(rule).notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// What was seen could be a fault or not, so the rule cannot be said to hold.
    pub fn undecided(&mut self, rule: &Rule, reason: impl AsRef<str>) {
        self.note(rule, reason);
        self.record(rule).undecided = true;
    }

    /// The probes had nothing real to work on, so passing them shows nothing. Evidence stands.
    pub fn untried(&mut self, rule: &Rule, reason: &str) {
        self.record(rule).notes.clear();
        self.undecided(rule, reason);
    }

    /// Drops the evidence against `rule` when `cause` is broken, so that one fault is one finding.
    pub fn defer(&mut self, rule: &Rule, cause: &Rule) {
        if self.is_broken(cause) && self.wants(cause) {
            *self.record(rule) = Record::default();
            self.undecided(rule, format!("fix {} first", cause.id));
        }
    }

    pub fn stop(&mut self, reason: impl AsRef<str>) {
        self.stopped
            .get_or_insert_with(|| excerpt(&self.secrets.hide(reason.as_ref())));
    }

    /// Ends the check when a rule outside the suite is broken, which the report would not show.
    #[cfg(feature = "doctor")]
    pub fn stop_if_broken_elsewhere(&mut self) {
        let outside = self
            .records
            .iter()
            .filter(|(id, _)| !self.suite.rules.iter().any(|rule| rule.id == **id));
        let mut evidence = outside.filter_map(|(id, record)| Some((id, record.evidence.first()?)));
        if let Some((id, Evidence { sent, got })) = evidence.next() {
            let reason = format!("{sent} got {got}, which breaks {id}: run `scalewright check`");
            self.stopped = Some(excerpt(&reason));
        }
    }

    pub fn is_broken(&self, rule: &Rule) -> bool {
        self.records
            .get(rule.id)
            .is_some_and(|record| record.proven)
    }

    pub fn wants(&self, rule: &Rule) -> bool {
        !self
            .policy
            .skipped
            .iter()
            .any(|id| id.eq_ignore_ascii_case(rule.id))
    }

    /// `done` lists the kinds of probe that this run made.
    pub fn into_report(mut self, address: &str, done: &[Needs]) -> Report {
        let outcomes = self
            .suite
            .rules
            .iter()
            .map(|rule| self.outcome(rule, done))
            .collect();
        let ruled_out: Vec<_> = self.limits.iter().map(|limit| limit.releases).collect();
        let knows_releases = self.suite.name == rules::AUTOSCALER.name
            && self.policy.release.is_none()
            && self.stopped.is_none();
        Report {
            suite: self.suite.name,
            address: excerpt(address),
            release: self.policy.release,
            strict: self.policy.strict,
            serves: knows_releases.then(|| Releases::all_except(&ruled_out)),
            limits: self.limits,
            outcomes,
            stopped: self.stopped,
            left_behind: self
                .left_behind
                .iter()
                .map(|text| excerpt(&self.secrets.hide(text)))
                .collect(),
        }
    }

    fn outcome(&mut self, rule: &'static Rule, done: &[Needs]) -> Outcome {
        let mut record = self.records.remove(rule.id).unwrap_or_default();
        let elsewhere = self
            .policy
            .release
            .filter(|release| !rule.releases.contains(*release));
        let status = if !self.wants(rule) {
            record = Record::default();
            Status::Skipped
        } else if let Some(release) = elsewhere {
            record = Record::default();
            record
                .notes
                .push(format!("it does not concern release {release}"));
            Status::NotChecked
        } else if record.proven && rule.level == Level::Must {
            Status::Failed
        } else if !record.evidence.is_empty() {
            Status::Warned
        } else if record.held && !record.undecided {
            Status::Passed
        } else {
            Status::NotChecked
        };
        if status == Status::NotChecked && record.notes.is_empty() {
            record.notes.push(self.why_not(rule, done).to_owned());
        }
        Outcome {
            rule,
            status,
            evidence: record.evidence,
            notes: record.notes,
        }
    }

    fn why_not(&self, rule: &Rule, done: &[Needs]) -> &'static str {
        match rule.needs {
            Needs::Inside(reason) => reason,
            Needs::Refresh if !done.contains(&rule.needs) => "it needs --refresh",
            Needs::Mutation if !done.contains(&rule.needs) => "it needs --mutate",
            Needs::Cluster if !done.contains(&rule.needs) => {
                "it needs real Nodes: run `scalewright doctor`"
            }
            _ if self.stopped.is_some() => "the check ended early",
            _ if [rules::NODES_5, rules::NODES_6].contains(&rule) => {
                "no instance reported a failure"
            }
            _ => "the provider gave nothing to try it on",
        }
    }
}
