//! Keeps a value a value, in a shell script and in YAML.

/// One shell word.
///
/// It uses backslashes and not quotes, so that nothing runs even where a template has put the
/// value between double quotes or in a here-document.
pub(super) fn shell(text: &str) -> String {
    if text.is_empty() {
        return "''".to_owned();
    }
    let mut word = String::new();
    for c in text.chars() {
        match c {
            // A backslash would remove it.
            '\n' => word.push_str("'\n'"),
            c if is_plain(c) || !c.is_ascii() => word.push(c),
            c => word.extend(['\\', c]),
        }
    }
    word
}

/// A string in double quotes, which JSON and YAML read alike.
pub(super) fn json(text: &str) -> String {
    let mut string = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => string.extend(['\\', c]),
            '\n' => string.push_str("\\n"),
            // YAML 1.1 breaks lines at the two separators.
            c if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}') => {
                string.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            c => string.push(c),
        }
    }
    string + "\""
}

/// Whether a character means nothing to a shell, or to systemd.
pub(super) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.,:/=+@".contains(c)
}
