//! Makes text from outside safe to show: without a secret, on one line, and of a bounded length.
//!
//! The kit remembers each secret that it hands out. Every [`Error`](crate::Error) and every log
//! line then passes through [`printable`], so no caller needs to know which secrets exist.

mod memory;
mod reading;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use parking_lot::RwLock;

use self::memory::Memory;
pub(crate) use self::memory::Origin;

const BLANK: &str = "[token]";
/// How far past a cut the text is searched, so that a secret which straddles the cut is found.
const MARGIN: usize = 1024;

static MEMORY: LazyLock<RwLock<Memory>> = LazyLock::new(RwLock::default);

/// Keeps a secret out of all later text, even once it has been rotated.
pub(crate) fn remember(secret: &str, origin: Origin) {
    if !MEMORY.read().is_fresh(secret, origin) {
        MEMORY.write().add(secret, origin);
    }
}

/// The text with its secrets blanked and its control characters escaped, cut at `longest` bytes.
pub(crate) fn printable(text: &str, longest: usize) -> String {
    let searched = &text[..text.floor_char_boundary(longest + MARGIN)];
    let mut shown = String::new();
    for c in blank(searched, &MEMORY.read()).chars() {
        if moves_the_cursor(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    if shown.len() > longest || searched.len() < text.len() {
        shown.truncate(shown.floor_char_boundary(longest));
        shown.push('…');
    }
    shown
}

fn blank(text: &str, memory: &Memory) -> String {
    if memory.is_empty() {
        return text.to_owned();
    }
    let mut found: Vec<_> = reading::all(text)
        .flat_map(|letters| memory.find(&letters))
        .collect();
    found.sort_by_key(|place| place.start);

    let (mut blanked, mut done) = (String::new(), 0);
    for place in found {
        if place.start > done || blanked.is_empty() {
            blanked += text.get(done..place.start).unwrap_or_default();
            blanked += BLANK;
        }
        done = done.max(place.end);
    }
    blanked + text.get(done..).unwrap_or_default()
}

/// Control characters, Unicode's line separators, and the marks that reverse the text's direction.
fn moves_the_cursor(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
