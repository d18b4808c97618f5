//! Values in the arguments that `sed` and `printf` read in languages of their own.

use super::{Form, Language, Layer, Spelled};
use crate::join::fault::Fault;

impl Layer<'_> {
    pub(super) fn spell_argument(self, text: &str, language: Language) -> Result<Spelled, Fault> {
        let delimiter = text.strip_prefix('s').and_then(|rest| rest.chars().next());
        let delimiter = delimiter.filter(char::is_ascii_punctuation);
        if language == Language::Sed && delimiter.is_none() {
            return self.spell_file(text, Language::Unknown);
        }
        let mut spelled = Spelled::new();
        for (index, hole) in self.holes_in(text) {
            let mut escaped = String::new();
            for c in hole.text.chars() {
                match (language, c) {
                    _ if hole.form == Form::Text => {}
                    (_, '\\') | (Language::Sed, '&' | '\n') => escaped.push('\\'),
                    (Language::Sed, _) if Some(c) == delimiter => escaped.push('\\'),
                    (Language::Printf, '%') => escaped.push('%'),
                    _ => {}
                }
                escaped.push(c);
            }
            spelled.insert(index, escaped);
        }
        Ok(spelled)
    }
}
