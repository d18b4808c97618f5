//! Values in a systemd unit, in TOML, and in a file whose language is unknown.

use super::{
    Form, Hole, Language, Layer, Spelled,
    holes::markers,
    quote::{inside_json, json},
};
use crate::join::fault::Fault;

const UNKNOWN: &str = "the language of this text is unknown, so say how the value is to be written: \
                       add the filter `text` for as it is, `json` for double quotes, or `shell`";

#[derive(Clone, Copy, PartialEq)]
enum Place {
    InQuotes,
    WholeWord,
    PartOfWord,
}

impl Layer<'_> {
    pub(super) fn spell_file(self, text: &str, language: Language) -> Result<Spelled, Fault> {
        let mut spelled = Spelled::new();
        for line in text.lines() {
            let (mut quotes, mut counted) = (0, 0);
            for (range, index) in markers(line) {
                let Some(hole) = self.holes.get(index) else {
                    continue;
                };
                quotes += line[counted..range.start].matches('"').count();
                counted = range.start;
                let touches =
                    |ends: &'static str| move |c: char| !c.is_whitespace() && !ends.contains(c);
                let place = if quotes % 2 == 1 {
                    Place::InQuotes
                } else if line[..range.start].ends_with(touches("=[,"))
                    || line[range.end..].starts_with(touches("],"))
                {
                    Place::PartOfWord
                } else {
                    Place::WholeWord
                };
                spelled.insert(index, self.in_file(hole, language, place)?);
            }
        }
        Ok(spelled)
    }

    fn in_file(self, hole: &Hole, language: Language, place: Place) -> Result<String, Fault> {
        let text = &hole.text;
        let prefers_quotes = self.outermost == Language::CloudConfig && place == Place::WholeWord;
        let is_bare_in_script = self.outermost == Language::Shell && hole.is_plain();
        match language {
            _ if hole.form != Form::Value || is_bare_in_script => Ok(text.clone()),
            Language::Toml if place == Place::InQuotes => Ok(inside_json(text)),
            Language::Toml if place == Place::WholeWord => Ok(json(text)),
            Language::Unit
                if text.contains(|c: char| c.is_whitespace() || "\"'\\$".contains(c)) =>
            {
                Err(hole.refuse("systemd would change this value: pass it in a file"))
            }
            Language::Unit if prefers_quotes => Ok(json(&text.replace('%', "%%"))),
            Language::Unit => Ok(text.replace('%', "%%")),
            _ if hole.is_plain() && !prefers_quotes => Ok(text.clone()),
            _ => Err(hole.refuse(UNKNOWN)),
        }
    }
}
