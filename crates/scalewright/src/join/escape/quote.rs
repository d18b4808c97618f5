//! How a shell and YAML quote a text.

/// One shell word.
pub(in crate::join) fn shell(text: &str) -> String {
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

/// For a place where a backslash escapes only the `special` characters and itself.
pub(super) fn backslashed(text: &str, special: &str) -> String {
    let (mut result, mut characters) = (String::new(), text.chars().peekable());
    while let Some(c) = characters.next() {
        let would_escape = |next: &char| special.contains(*next) || "\\\n".contains(*next);
        if special.contains(c) || (c == '\\' && characters.peek().is_none_or(would_escape)) {
            result.push('\\');
        }
        result.push(c);
    }
    result
}

/// A string in double quotes, which JSON and YAML read alike.
pub(in crate::join) fn json(text: &str) -> String {
    format!("\"{}\"", inside_json(text))
}

pub(super) fn inside_json(text: &str) -> String {
    let mut string = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' => string.extend(['\\', c]),
            '\n' => string.push_str("\\n"),
            c if is_unprintable(c) => string.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => string.push(c),
        }
    }
    string
}

/// YAML 1.1 breaks lines at the two separators.
pub(super) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Whether a character means nothing to a shell, or to systemd.
pub(in crate::join) fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.,:/=+@".contains(c)
}
