//! Credentials that a provider may echo, and that must go no further.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use scalewright_proto::karpenter::Class;

use crate::escapes::{Reading, readings};

/// Fewer bytes in a row, such as a region's name, turn up in ordinary text by chance.
const TELLING: usize = 8;
const HIDDEN: &str = "[hidden]";

/// Finds credentials in text, whether they are whole, cut short, escaped or in Base64.
#[derive(Default)]
pub struct Secrets {
    /// Each value, and each of its longer lines.
    wholes: BTreeSet<Vec<u8>>,
    /// Every telling stretch of every form of a value.
    pieces: HashSet<Vec<u8>>,
}

impl Secrets {
    /// The credentials of one class.
    pub fn of(class: &Class) -> Self {
        let mut secrets = Self::default();
        secrets.add_class(class);
        secrets
    }

    /// Hides every value in the class's Secret from now on.
    pub fn add_class(&mut self, class: &Class) {
        for value in class.credentials.iter().flat_map(|all| all.data.values()) {
            self.add(value);
        }
    }

    /// Hides this value from now on.
    pub fn add(&mut self, value: &[u8]) {
        // A token that was read from a file ends with a line break, which providers drop.
        let value = value.trim_ascii();
        if value.is_empty() || !self.wholes.insert(value.into()) {
            return;
        }
        let lines = value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        let lines = lines.filter(|line| line.len() >= TELLING);
        self.wholes.extend(lines.map(Vec::from));

        self.add_pieces(value);
        self.add_pieces(String::from_utf8_lossy(value).as_bytes());
        // Base64 has three spellings, by how many bytes come first, as in `user:password`.
        for rest in (0..3).filter_map(|skipped| value.get(skipped..)) {
            for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
                self.add_pieces(engine.encode(rest).as_bytes());
            }
        }
    }

    /// Whether the text holds a whole value or line, and one too long to be there by chance.
    pub fn appear_in(&self, text: &str) -> bool {
        readings(text).any(|reading| self.find_wholes(&reading, TELLING).next().is_some())
    }

    /// The text, with `[hidden]` for each value and for any eight bytes or more of one.
    pub fn hide(&self, text: &str) -> String {
        if self.wholes.is_empty() {
            return text.to_owned();
        }
        let mut is_secret = vec![false; text.len()];
        for reading in readings(text) {
            let windows = reading.bytes.windows(TELLING).enumerate();
            let pieces = windows.filter(|(_, window)| self.pieces.contains(*window));
            let pieces = pieces.map(|(at, _)| reading.source(at, TELLING));
            for found in pieces.chain(self.find_wholes(&reading, 1)) {
                is_secret[found].fill(true);
            }
        }
        let (mut shown, mut was_secret) = (String::new(), false);
        for (at, character) in text.char_indices() {
            match (is_secret[at], was_secret) {
                (false, _) => shown.push(character),
                (true, false) => shown.push_str(HIDDEN),
                (true, true) => {}
            }
            was_secret = is_secret[at];
        }
        shown
    }

    fn add_pieces(&mut self, form: &[u8]) {
        let is_telling = |piece: &&[u8]| piece.trim_ascii().len() > TELLING / 2;
        let pieces = form.windows(TELLING).filter(is_telling);
        self.pieces.extend(pieces.map(Vec::from));
    }

    fn find_wholes(&self, reading: &Reading, least: usize) -> impl Iterator<Item = Range<usize>> {
        let wholes = self.wholes.iter().filter(move |it| it.len() >= least);
        wholes.flat_map(move |whole| {
            let windows = reading.bytes.windows(whole.len()).enumerate();
            let found = windows.filter(move |(_, window)| window == whole);
            found.map(move |(at, _)| reading.source(at, whole.len()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "k9/\"Zq<é+w\\7Lm2Xv8Rt";

    fn secrets(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        values.iter().for_each(|it| secrets.add(it.as_bytes()));
        secrets
    }

    #[test]
    fn a_secret_is_hidden_whole_cut_or_escaped() {
        let secrets = secrets(&[&format!("{TOKEN}\n")]);
        for form in [
            TOKEN,
            &TOKEN[..12],
            &TOKEN[10..],
            r#"k9\/\"Zq\u003c\u00e9+w\\7Lm2Xv8Rt"#,
            r#"k9/\\\"Zq<\\u{e9}+w\\\\7Lm2"#,
            r#"k9/\"Zq<\xc3\xa9+w"#,
            "k9%2F%22Zq%3C%C3%A9%2Bw%5C7Lm",
            "k9%252F%2522Zq%253C%25C3%25A9",
            r"k9&#x2F;&quot;Zq&lt;&#233;+w\7",
            &BASE64_STANDARD_NO_PAD.encode(TOKEN),
        ] {
            let text = format!("sent {form}... in vain");
            assert_eq!(secrets.hide(&text), "sent [hidden]... in vain", "{form}");
        }
    }

    #[test]
    fn a_password_is_hidden_inside_basic_authentication() {
        for user in ["a:", "ab:", "abc:"] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}{TOKEN}"));
            let shown = secrets(&[TOKEN]).hide(&header);
            assert!(shown.ends_with(HIDDEN) && shown.len() <= 16, "{shown}");
        }
    }

    #[test]
    fn each_line_of_a_secret_is_hidden_and_a_short_value_only_whole() {
        let secrets = secrets(&["first-line\n          second-line", "nyc3", " "]);
        let shown = secrets.hide("second-line,          nyc1, nyc3");
        assert_eq!(shown, "[hidden],          nyc1, [hidden]");
        assert!(secrets.appear_in("the second%2Dline"));
        assert!(!secrets.appear_in("nyc3 has a second-lid"));
    }

    #[test]
    fn broken_escapes_are_left_as_they_are() {
        let text = r"100% \u{110000} \ud800 &#; &#x \xé %é \u{} \";
        assert_eq!(secrets(&[TOKEN]).hide(text), text);
    }
}
