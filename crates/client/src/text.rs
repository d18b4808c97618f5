//! Other programs' text, made fit for a terminal and for XML.

/// The text on one line, with control and other invisible characters spelled out.
///
/// ```
/// let shown = scalewright_client::printable("sold\u{1b}[2J\u{2028}out\n");
/// assert_eq!(shown, r"sold\u{1b}[2J\u{2028}out\n");
/// ```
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
