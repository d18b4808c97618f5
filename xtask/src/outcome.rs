//! How a step of `cargo xtask test` ended, and its line in the summary.

use std::fmt;
use std::time::Instant;

use anyhow::Result;

pub struct Outcome {
    pub name: String,
    verdict: Verdict,
}

enum Verdict {
    Passed { seconds: u64 },
    Failed { seconds: u64 },
    Skipped { reason: String },
}

impl Outcome {
    pub fn of(name: &str, step: impl FnOnce() -> Result<()>) -> Self {
        let start = Instant::now();
        let result = step().inspect_err(|error| eprintln!("error: {error:#}"));
        let seconds = start.elapsed().as_secs();
        let verdict = match result {
            Ok(()) => Verdict::Passed { seconds },
            Err(_) => Verdict::Failed { seconds },
        };
        let name = name.to_owned();
        Self { name, verdict }
    }

    pub fn skipped(name: &str, reason: String) -> Self {
        Self {
            name: name.to_owned(),
            verdict: Verdict::Skipped { reason },
        }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.verdict, Verdict::Failed { .. })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        match &self.verdict {
            Verdict::Passed { seconds } => write!(f, "ok     {seconds:>4} s  {name}"),
            Verdict::Failed { seconds } => write!(f, "FAILED {seconds:>4} s  {name}"),
            Verdict::Skipped { reason } => write!(f, "skipped        {name}: {reason}"),
        }
    }
}
