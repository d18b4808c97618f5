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
    let cause = (1..)
        .zip(text.lines().take(line))
        .find_map(|(number, line)| {
            Some(format!(
                "if line {number} is the cause, {}",
                pasted_in(line)?
            ))
        });
    let fix = cause.as_deref().unwrap_or(fix);
    let problem = format!(
        "not valid YAML at column {column} ({}); {fix}",
        error.kind()
    );
    Mistake::new(problem).at(line as u64, "")
}

/// The fix for something that came along with a paste. The parser often trips on it lines later.
fn pasted_in(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or(line).trim_ascii_start();
    if code.starts_with("```") {
        Some("remove its Markdown fence")
    } else if code.starts_with("//") || code.starts_with("/*") {
        Some("start its comment with `#`")
    } else if code.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
        Some("replace its no-break space with an ordinary one")
    } else {
        None
    }
}

pub(crate) fn too_deep() -> Mistake {
    Mistake::new(format!(
        "nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
    ))
}
