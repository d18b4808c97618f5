//! Turns the YAML parser's errors into advice.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use super::{MAX_DEPTH, error::Mistake};

pub(crate) fn explain(error: &ScanError, text: &str) -> Mistake {
    let (line, column) = (error.marker().line(), error.marker().col() + 1);
    let fix = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep().at(line as u64, ""),
        ErrorKind::UnknownAnchor => {
            "put `&name` above `*name`, or quote a value that starts with `*`"
        }
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation => "indent with spaces",
        _ => "check the indentation, quotes and brackets here and just above",
    };
    let problem = format!(
        "not valid YAML at column {column} ({}); {fix}{}",
        error.kind(),
        unusual_space(text, line).unwrap_or_default()
    );
    Mistake::new(problem).at(line as u64, "")
}

/// Points out what no editor shows, and what YAML does not take for a space.
fn unusual_space(text: &str, last_line: usize) -> Option<String> {
    let is_unusual = |c: &char| c.is_whitespace() && !c.is_ascii();
    (1..=last_line)
        .zip(text.lines())
        .find_map(|(number, line)| {
            let space = u32::from(line.chars().find(is_unusual)?);
            Some(format!(
                ". Line {number} has U+{space:04X}, which is not an ordinary space"
            ))
        })
}

pub(crate) fn too_deep() -> Mistake {
    Mistake::new(format!(
        "nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
    ))
}
