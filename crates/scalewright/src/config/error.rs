//! Errors that name the file, the line, the key and the fix.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde::de::{self, Expected, Unexpected};

use crate::ErrorKind;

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
    pub(super) fn new(problem: impl Into<String>) -> Self {
        Self {
            place: None,
            problem: problem.into(),
        }
    }

    /// Says where it is, unless something nearer to it already has.
    pub(super) fn at(mut self, line: u64, key: &str) -> Self {
        self.place.get_or_insert_with(|| (line, key.to_owned()));
        self
    }

    pub(super) fn in_file(self, path: &Path) -> ConfigError {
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

/// A sentence that names what `wrong` probably stands for, or else what there is to choose from.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 15;

    let known: Vec<_> = known.into_iter().collect();
    if let Some(meant) = closest(wrong, known.iter().copied()) {
        return format!("did you mean `{}`?", excerpt(meant));
    }
    let quote = |name: &&str| format!("`{}`", excerpt(name));
    let listed = known
        .iter()
        .take(MOST_LISTED)
        .map(quote)
        .collect::<Vec<_>>()
        .join(", ");
    match known.len() {
        0 => "there are none to choose from".to_owned(),
        1 => format!("the only choice is {listed}"),
        2..=MOST_LISTED => format!("the choices are {listed}"),
        all => format!("the choices are {listed} and {} more", all - MOST_LISTED),
    }
}

/// The name that is a slip of the hand from `wrong`, or that begins with it.
pub(crate) fn closest<'a>(
    wrong: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let fold = |name: &str| -> String {
        let letters = name
            .chars()
            .take(LONGEST_EXCERPT)
            .filter(|c| c.is_alphanumeric());
        letters.flat_map(char::to_lowercase).collect()
    };
    let wrong = fold(wrong);
    let near = known.into_iter().filter_map(|name| {
        let folded = fold(name);
        let distance = strsim::osa_distance(&wrong, &folded);
        let is_start = wrong.len() >= 3 && folded.starts_with(&wrong);
        (is_start || distance <= (wrong.len() / 3).min(3)).then_some((distance, name))
    });
    near.min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

const LONGEST_EXCERPT: usize = 80;

/// The text, fit for a message: short, on one line, with invisible characters spelt out.
pub(crate) fn excerpt(text: &str) -> String {
    let mut shown: String = text.chars().take(LONGEST_EXCERPT).collect();
    if shown.len() < text.len() {
        shown.push('…');
    }
    shown.escape_debug().to_string()
}

/// As [`excerpt`], for a key. YAML reads `{token:s3cret}` as one key, so the rest is left out.
pub(super) fn key_excerpt(key: &str) -> String {
    match key.find([':', '=', ' ']) {
        Some(end) => format!("{}…", excerpt(&key[..=end])),
        None => excerpt(key),
    }
}
