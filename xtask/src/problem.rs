//! What a check finds: a place, a cause and a fix.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// A line of a file, counted from 1. The path is relative to the repository.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
}

impl Place {
    pub fn new(file: impl AsRef<Path>, line: usize) -> Self {
        let file = file.as_ref().to_owned();
        Self { file, line }
    }

    pub fn problem(&self, cause: impl Into<String>, fix: impl Into<String>) -> Problem {
        Problem {
            place: self.clone(),
            cause: cause.into(),
            fix: fix.into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    place: Place,
    cause: String,
    fix: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cause = self.cause.trim_end().replace('\n', "\n    ");
        write!(f, "{}: {cause}\n  fix: {}", self.place, self.fix)
    }
}

/// Fails with all of the problems, in file order, if there are any.
pub fn fail_on(mut problems: Vec<Problem>) -> Result<()> {
    problems.sort();
    problems.dedup();
    let list: Vec<_> = problems.iter().map(Problem::to_string).collect();
    match list.as_slice() {
        [] => Ok(()),
        [only] => bail!("1 problem\n\n{only}"),
        _ => bail!("{} problems\n\n{}", list.len(), list.join("\n\n")),
    }
}
