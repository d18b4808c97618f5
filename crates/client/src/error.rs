//! Mistakes in what the user gave.

use std::fmt;

use crate::text::excerpt;

/// An address, a file or a value that cannot be used.
///
/// `Debug` prints the same text as `Display`, so that `?` and `unwrap` in a test are readable.
pub struct InputError(String);

impl InputError {
    pub(crate) fn new(cause: impl AsRef<str>) -> Self {
        Self(excerpt(cause.as_ref()))
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for InputError {}
