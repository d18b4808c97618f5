//! Text from a provider, made safe for a terminal and for XML.

use std::error::Error;

const LONGEST: usize = 600;

/// Spells out control and other invisible characters, and cuts very long text short.
pub fn printable(text: &str) -> String {
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => scalewright_client::printable(&text[..end]) + "...",
        None => scalewright_client::printable(text),
    }
}

/// "1 machine", "2 machines".
pub fn count(number: impl TryInto<i64>, noun: &str) -> String {
    match number.try_into().unwrap_or(i64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The innermost cause, which is the one that names the problem.
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
