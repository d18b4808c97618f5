//! A file whose keys all belong to the program, such as an expander's.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::{ConfigError, decode, field::Field, file::check_size, tree};

/// Parses a file's bytes as one value.
pub(crate) fn parse_own<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T, ConfigError> {
    let parse = || {
        check_size(bytes)?;
        Field::root(tree::parse(&decode(bytes)?)?).read()
    };
    parse().map_err(|mistake| {
        let mut error = mistake.in_file(path);
        // The parser's advice names a key that only a provider has.
        error.problem = error.problem.replace(
            "it needs at least `cluster: NAME`",
            "write its settings, or `{}` for none",
        );
        error
    })
}
