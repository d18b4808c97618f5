//! Why there is no passing report.

use std::fmt;

use scalewright_client::{InputError, text};

use crate::Report;

/// A check that could not start or, from [`verify`](crate::verify), one that did not pass.
///
/// `Debug` prints the same text as `Display`, so that `?` and `unwrap` in a test are readable.
#[non_exhaustive]
pub enum Error {
    /// Nothing could be checked, for this reason.
    CouldNotCheck(String),
    /// The provider did not pass.
    Failed(Box<Report>),
}

impl Error {
    pub(crate) fn new(cause: impl AsRef<str>) -> Self {
        Self::CouldNotCheck(text::excerpt(cause.as_ref()))
    }

    pub(crate) fn cannot_check(address: &str, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot check {address}: {cause}"))
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::CouldNotCheck(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CouldNotCheck(cause) => f.write_str(cause),
            Self::Failed(report) => write!(f, "the provider did not pass\n\n{report}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
