//! Cluster Autoscaler releases, and runs of them.

use std::{fmt, str::FromStr};

use crate::Error;

/// A Cluster Autoscaler release, parsed from text such as `1.36` or `v1.34.2`.
///
/// One that is newer than the checker is judged as the newest that the checker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    minor: u32,
    patch: u32,
}

const fn release(minor: u32, patch: u32) -> Release {
    Release { minor, patch }
}

const FIRST: Release = release(25, 0);
/// The newest minor release that the rules describe.
const NEWEST: Release = release(37, 0);
const END: Release = release(NEWEST.minor + 1, 0);
/// Every release at which something that the checker sees changes.
const TURNS: [Release; 6] = [
    FIRST,
    release(27, 0),
    release(29, 0),
    release(34, 2),
    release(35, 0),
    END,
];

impl Release {
    /// The release whose rules apply: this one, unless it is newer than the checker.
    pub fn judged_as(self) -> Self {
        if self < END { self } else { NEWEST }
    }
}

impl FromStr for Release {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers = text.strip_prefix('v').unwrap_or(text).split('.');
        let numbers: Result<Vec<u32>, _> = numbers.map(str::parse).collect();
        let found = match numbers.as_deref() {
            Ok([1, 34]) => {
                return Err(Error::new(
                    "name the patch release too: the wire format changed in 1.34.2",
                ));
            }
            Ok([1, minor]) => release(*minor, 0),
            Ok([1, minor, patch]) => release(*minor, *patch),
            _ => {
                return Err(Error::new(format!(
                    "{text:?} is not a release, such as 1.36.1"
                )));
            }
        };
        if !Releases::ALL.contains(found) {
            return Err(Error::new(format!(
                "the rules cover releases {}, not {found}",
                Releases::ALL
            )));
        }
        Ok(found)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.patch {
            0 => write!(f, "1.{}", self.minor),
            patch => write!(f, "1.{}.{patch}", self.minor),
        }
    }
}

/// A run of consecutive releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Releases {
    first: Release,
    end: Release,
}

impl Releases {
    pub(crate) const ALL: Self = Self::between(FIRST, END);
    /// For a rule on Karpenter.
    pub(crate) const NONE: Self = Self::between(END, END);
    pub(crate) const OLD_FIELDS_ONLY: Self = Self::between(FIRST, release(34, 2));
    pub(crate) const NEW_FIELDS_ONLY: Self = Self::between(release(35, 0), END);
    /// These take `Unimplemented` for a failure, and have no provision time on the wire.
    pub(crate) const BEFORE_1_29: Self = Self::between(FIRST, release(29, 0));
    /// These read the provision time of any options message as zero.
    pub(crate) const HARMED_BY_OPTIONS: Self = Self::between(release(27, 0), release(29, 0));
    pub(crate) const FROM_1_27: Self = Self::between(release(27, 0), END);
    pub(crate) const FROM_1_29: Self = Self::between(release(29, 0), END);

    const fn between(first: Release, end: Release) -> Self {
        Self { first, end }
    }

    /// Whether `release` is [judged as](Release::judged_as) one of these.
    pub fn contains(self, release: Release) -> bool {
        (self.first..self.end).contains(&release.judged_as())
    }

    /// Whether there are none, as for a rule that concerns only Karpenter.
    pub fn is_empty(self) -> bool {
        self.first == self.end
    }

    /// Every release outside `excluded`, as runs.
    pub(crate) fn all_except(excluded: &[Self]) -> Vec<Self> {
        let mut runs: Vec<Self> = Vec::new();
        for (first, end) in TURNS.into_iter().zip(TURNS.into_iter().skip(1)) {
            if excluded.iter().any(|run| run.contains(first)) {
                continue;
            }
            match runs.last_mut() {
                Some(last) if last.end == first => last.end = end,
                _ => runs.push(Self { first, end }),
            }
        }
        runs
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("none");
        }
        let last = match self.end {
            Release { minor, patch: 0 } => release(minor - 1, 0),
            Release { minor, patch } => release(minor, patch - 1),
        };
        write!(f, "{} to {last}", self.first)
    }
}
