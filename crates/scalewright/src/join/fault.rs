//! Why a template gives no user data.

use std::{error::Error as _, path::Path};

use crate::yaml::ConfigError;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{problem}")]
pub(super) struct Fault {
    line: Option<u64>,
    problem: String,
    /// It may quote a value.
    detail: Option<String>,
    /// Whether the template works, but its result would not.
    pub is_of_result: bool,
}

impl Fault {
    pub fn new(line: Option<u64>, problem: impl Into<String>) -> Self {
        Self {
            line,
            problem: problem.into(),
            detail: None,
            is_of_result: false,
        }
    }

    pub fn of_result(line: Option<u64>, problem: impl Into<String>) -> Self {
        Self {
            is_of_result: true,
            ..Self::new(line, problem)
        }
    }

    /// For a fault that was met with a real token.
    pub fn without_detail(self) -> Self {
        Self {
            detail: None,
            ..self
        }
    }

    pub fn in_file(self, path: &Path) -> ConfigError {
        let problem = match self.detail {
            Some(detail) => format!("{}: {detail}", self.problem),
            None => self.problem,
        };
        ConfigError::new(path, self.line, "", problem)
    }
}

impl From<minijinja::Error> for Fault {
    fn from(error: minijinja::Error) -> Self {
        if let Some(own) = error
            .source()
            .and_then(|source| source.downcast_ref::<Self>())
        {
            return own.clone();
        }
        let problem = match error.kind() {
            minijinja::ErrorKind::OutOfFuel => {
                "the template does too much work: shorten its loops and the text that it builds"
                    .into()
            }
            minijinja::ErrorKind::UnknownFilter => {
                "unknown filter (those that encode are `json`, `shell` and `base64`)".into()
            }
            kind => kind.to_string(),
        };
        Self {
            detail: error.detail().map(str::to_owned),
            ..Self::new(error.line().map(|line| line as u64), problem)
        }
    }
}
