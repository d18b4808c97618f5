//! What a policy says about one option.

use std::fmt;

/// How a policy stands to an option, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Stance {
    /// The option stays, unless another is preferred.
    NoPreference,
    /// The option stays, and those with no preference go.
    Prefer,
    /// The option goes, even if it is the last. With none left, Cluster Autoscaler from 1.32 does
    /// not scale up. Earlier releases ignore such an answer, and keep every option.
    Veto,
}

impl Stance {
    /// The word in logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoPreference => "no-preference",
            Self::Prefer => "prefer",
            Self::Veto => "veto",
        }
    }
}

/// A stance on one option, and the reason for it. A [`Candidate`](super::Candidate) makes it, so it
/// cannot name a group that was never offered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a verdict counts only if `judge` returns it"]
#[non_exhaustive]
pub struct Verdict {
    /// The option's group.
    pub group: String,
    /// What should happen to the option.
    pub stance: Stance,
    /// One of the policy's few fixed words, such as `cheapest`. It labels a metric.
    pub reason: &'static str,
    /// The figures behind the reason. They are only logged.
    pub detail: String,
}

impl Verdict {
    /// Adds the figures behind the reason. They are logged, so quote no pod.
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, stance, reason) = (&self.group, self.stance.as_str(), self.reason);
        write!(f, "{group}: {stance}, {reason}")?;
        if !self.detail.is_empty() {
            write!(f, " ({})", self.detail)?;
        }
        Ok(())
    }
}
