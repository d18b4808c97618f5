//! Errors that name the file, the line, the key and the fix.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::de::{self, Expected, Unexpected};

use crate::{
    ErrorKind,
    text::{excerpt, suggest},
};

/// A mistake in a configuration file. It prints as `FILE:LINE: KEY: problem and fix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ConfigError {
    pub path: PathBuf,
    pub line: Option<u64>,
    /// Empty when the mistake is not at any one key.
    pub key: String,
    pub problem: String,
}

impl ConfigError {
    pub fn new(
        path: &Path,
        line: Option<u64>,
        key: impl Into<String>,
        problem: impl Into<String>,
    ) -> Self {
        Self {
            path: path.to_owned(),
            line,
            key: key.into(),
            problem: problem.into(),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ":{line}")?;
        }
        if !self.key.is_empty() {
            write!(f, ": {}", self.key)?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for ConfigError {}

impl From<ConfigError> for crate::Error {
    fn from(error: ConfigError) -> Self {
        Self::new(ErrorKind::Invalid, error.to_string())
    }
}

/// A mistake on its way up to the code that knows the file's name.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub(crate) struct Mistake {
    place: Option<(u64, String)>,
    problem: String,
}

impl Mistake {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self {
            place: None,
            problem: problem.into(),
        }
    }

    /// Says where it is, unless something nearer to it already has.
    pub(crate) fn at(mut self, line: u64, key: &str) -> Self {
        self.place.get_or_insert_with(|| (line, key.to_owned()));
        self
    }

    pub(crate) fn in_file(self, path: &Path) -> ConfigError {
        let (line, key) = self.place.unzip();
        ConfigError::new(path, line, key.unwrap_or_default(), self.problem)
    }
}

// Serde's own messages quote the value, which may be a secret in the wrong place.
impl de::Error for Mistake {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(problem.to_string())
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "no value",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "a single value of another kind",
        };
        Self::new(format!("found {found}; write {expected}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format!("this value is not allowed; write {expected}"))
    }

    fn unknown_variant(wrong: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!(
            "unknown value; {}",
            suggest(wrong, known.iter().copied())
        ))
    }

    fn unknown_field(wrong: &str, known: &'static [&'static str]) -> Self {
        let fix = suggest(wrong, known.iter().copied());
        Self::new(format!("unknown key `{}`; {fix}", key_excerpt(wrong)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing; add it, with a value"))
    }
}

/// As [`excerpt`], for a key. YAML reads `{token:s3cret}` as one key, so the rest is left out.
pub(crate) fn key_excerpt(key: &str) -> String {
    match key.find([':', '=', ' ']) {
        Some(end) => format!("{}…", excerpt(&key[..=end])),
        None => excerpt(key),
    }
}
