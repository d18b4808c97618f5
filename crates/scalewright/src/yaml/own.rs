//! A file whose keys all belong to the program, such as an expander's.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::{ConfigError, field::Field};

/// Parses a file's bytes as one value.
pub(crate) fn parse_own<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, ConfigError> {
    let root = Field::parse(bytes, "write its settings, or `{}` for none");
    (root.and_then(|root| root.read())).map_err(|mistake| mistake.in_file(path))
}
