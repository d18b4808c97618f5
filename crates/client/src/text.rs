//! Text for messages, including other programs' text made fit for a terminal and for XML.

use std::error::Error;

const LONGEST_EXCERPT: usize = 600;
const ITEMS_SHOWN: usize = 5;

/// The text on one line, with control and other invisible characters spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

/// Like [`printable`], but very long text is cut short.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(LONGEST_EXCERPT) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

/// "1 machine", "2 machines".
pub fn count(number: impl TryInto<i64>, noun: &str) -> String {
    match number.try_into().unwrap_or(i64::MAX) {
        1 => format!("1 {noun}"),
        number => format!("{number} {noun}s"),
    }
}

/// The first few items, and how many more there are.
pub fn some_of(items: &[impl AsRef<str>]) -> String {
    let shown: Vec<&str> = items.iter().take(ITEMS_SHOWN).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The innermost cause, which is the one that says "connection refused" or "certificate expired".
pub fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invisible_characters_are_spelled_out() {
        let shown = printable("sold\u{1b}[2J\u{2028}out\n");
        assert_eq!(shown, r"sold\u{1b}[2J\u{2028}out\n");
    }

    #[test]
    fn an_excerpt_ends_between_characters() {
        let longest = "é".repeat(LONGEST_EXCERPT);
        assert_eq!(excerpt(&longest), longest);
        assert_eq!(excerpt(&format!("{longest}é")), format!("{longest}..."));
    }
}
