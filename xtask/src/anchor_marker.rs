//! The comments that open and close an anchor. The book reads them, and a copy leaves them out.

use std::sync::LazyLock;

use regex::Regex;

/// A marker alone on its line, in any language's comment.
pub static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\s/#<!*{;-]*ANCHOR(_END)?:\s*([\w-]*)").unwrap());

pub fn is_marker(line: &str) -> bool {
    line.contains("ANCHOR") && MARKER.is_match(line)
}
