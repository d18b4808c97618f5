//! The result of a check, and its three forms.

mod human;
mod json;
mod junit;

use std::fmt;

use scalewright_client::text::excerpt;

use crate::{Error, Release, Releases, rules::Rule};

/// What a check found. `Display` gives the form for people, without colour.
///
/// Text that came from the provider has its control characters spelt out.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The name of the [suite](crate::rules::Suite) that was checked.
    pub suite: &'static str,
    /// The provider's address.
    pub address: String,
    /// The one release that was judged, if any.
    pub release: Option<Release>,
    /// Whether warnings fail the check.
    pub strict: bool,
    /// The releases that the provider can serve, once no rule fails. `None` if not worked out.
    pub serves: Option<Vec<Releases>>,
    /// Why other releases are ruled out.
    pub limits: Vec<Limit>,
    /// One entry for each rule of the suite.
    pub outcomes: Vec<Outcome>,
    /// Why the check ended early, if it did.
    pub stopped: Option<String>,
    /// What the check created or changed, and could not undo.
    pub left_behind: Vec<String>,
}

/// What became of one rule.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The rule.
    pub rule: &'static Rule,
    /// Whether it holds.
    pub status: Status,
    /// The calls that show it broken.
    pub evidence: Vec<Evidence>,
    /// Why it, or a part of it, was not checked.
    pub notes: Vec<String>,
}

/// Whether a rule holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It was tested, and held.
    Passed,
    /// A MUST is broken.
    Failed,
    /// A SHOULD is broken, or there are signs that a MUST is.
    Warned,
    /// It could not be tested.
    NotChecked,
    /// It was left out on request.
    Skipped,
}

/// One exchange with the provider.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Evidence {
    /// What was sent.
    pub sent: String,
    /// What came back.
    pub got: String,
}

/// Releases that a provider cannot serve.
#[derive(Debug)]
#[non_exhaustive]
pub struct Limit {
    /// The releases.
    pub releases: Releases,
    /// The rule that it would break for them.
    pub rule: &'static Rule,
    /// The first exchange that showed it.
    pub evidence: Evidence,
}

/// A report in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Every rule that was checked holds.
    Holds,
    /// A MUST is broken or, in a strict check, there is a warning.
    Broken,
    /// Nothing is broken, but the check ended early, checked nothing or left something behind.
    Incomplete,
}

impl Verdict {
    /// The command's exit status: 0, 1 or 2.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Holds => 0,
            Self::Broken => 1,
            Self::Incomplete => 2,
        }
    }
}

impl Evidence {
    pub(crate) fn new(sent: &str, got: &str) -> Self {
        Self {
            sent: excerpt(sent),
            got: excerpt(got),
        }
    }
}

impl Report {
    /// Whether the provider passed.
    pub fn verdict(&self) -> Verdict {
        if self.outcomes.iter().any(|outcome| self.fails(outcome)) {
            Verdict::Broken
        } else if self.why_incomplete().is_some() {
            Verdict::Incomplete
        } else {
            Verdict::Holds
        }
    }

    /// The outcome of the rule with this ID.
    pub fn outcome(&self, id: &str) -> Option<&Outcome> {
        self.outcomes
            .iter()
            .find(|outcome| outcome.rule.id.eq_ignore_ascii_case(id))
    }

    /// The form for people, with a terminal's colour codes.
    pub fn to_coloured(&self) -> String {
        human::Human {
            report: self,
            colour: true,
        }
        .to_string()
    }

    /// One JSON object.
    pub fn to_json(&self) -> String {
        json::render(self)
    }

    /// JUnit XML, with one test case for each rule, named by its ID.
    pub fn to_junit(&self) -> String {
        junit::Junit(self).to_string()
    }

    pub(crate) fn into_pass(self) -> Result<Self, Error> {
        match self.verdict() {
            Verdict::Holds => Ok(self),
            _ => Err(Error::Failed(Box::new(self))),
        }
    }

    fn fails(&self, outcome: &Outcome) -> bool {
        outcome.status == Status::Failed || (self.strict && outcome.status == Status::Warned)
    }

    fn with(&self, status: Status) -> impl Iterator<Item = &Outcome> {
        self.outcomes
            .iter()
            .filter(move |outcome| outcome.status == status)
    }

    fn why_incomplete(&self) -> Option<&str> {
        let unjudged = self.with(Status::NotChecked).count() + self.with(Status::Skipped).count();
        if let Some(reason) = &self.stopped {
            Some(reason)
        } else if !self.left_behind.is_empty() {
            Some("the check could not undo all that it did")
        } else {
            (unjudged == self.outcomes.len()).then_some("no rule was checked")
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        human::Human {
            report: self,
            colour: false,
        }
        .fmt(f)
    }
}
