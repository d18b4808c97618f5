//! Makes each printed value arrive intact, wherever it stands in the user data.
//!
//! A template is rendered with a marker in place of each value. The result is then read in its own
//! language, and in any language inside that, to see how each value must be written there.

mod arguments;
mod files;
mod holes;
mod language;
mod mime;
mod quote;
mod shell;
mod shell_scanner;
mod yaml;
mod yaml_scalars;

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use self::holes::{markers, replace};
pub(super) use self::{
    holes::{Form, Hole, marker},
    language::Language,
    quote::{is_plain, json, shell},
};
use super::{fault::Fault, limits};

/// Each layer may make a value several times as long.
const DEEPEST: usize = 4;

/// How each hole is written, by its index.
type Spelled = BTreeMap<usize, String>;

#[derive(Clone, Copy)]
struct Layer<'a> {
    holes: &'a [Hole],
    /// Where several spellings would do, a script keeps to backslashes and a cloud-config to
    /// quotes, so that a machine's user data does not change with a release of the kit.
    outermost: Language,
    depth: usize,
}

/// Puts the values into a whole document.
pub(super) fn fill(text: &str, language: Language, holes: &[Hole]) -> Result<String, Fault> {
    let filled = Layer::outermost(language, holes).fill(text, language)?;
    if language == Language::Json {
        let parsed = serde_json::from_str::<IgnoredAny>(&filled);
        parsed
            .map_err(|error| Fault::of_result(None, format!("the result is not JSON: {error}")))?;
    }
    Ok(filled)
}

/// Puts the values into the text of a `set` or `filter` block.
pub(super) fn fill_block(text: &str, outermost: Language, holes: &[Hole]) -> Result<String, Fault> {
    let layer = Layer::outermost(outermost, holes);
    match outermost {
        Language::Shell => layer.fill(text, Language::Shell),
        // Elsewhere the block may be indented on purpose, or a piece of a longer text.
        Language::Json if !text.starts_with("#!") && text.trim_start().starts_with("#!") => {
            let problem =
                "white space stands before a block's `#!` line, so its script would not run";
            Err(Fault::of_result(None, problem))
        }
        _ => Layer { depth: 1, ..layer }.fill(text, Language::of(text)),
    }
}

impl<'a> Layer<'a> {
    fn outermost(outermost: Language, holes: &'a [Hole]) -> Self {
        Self {
            holes,
            outermost,
            depth: 0,
        }
    }

    fn fill(self, text: &str, language: Language) -> Result<String, Fault> {
        limits::check_output(self.holes_in(text).map(|(_, it)| it.text.len()).sum())?;
        Ok(replace(text, &self.spell(text, language)?))
    }

    fn holes_in(self, text: &str) -> impl Iterator<Item = (usize, &'a Hole)> {
        markers(text).filter_map(move |(_, index)| Some((index, self.holes.get(index)?)))
    }

    fn spell(self, text: &str, language: Language) -> Result<Spelled, Fault> {
        let mut spelled = match language {
            _ if self.depth > DEEPEST => Spelled::new(),
            Language::Shell => self.spell_shell(text)?,
            Language::CloudConfig | Language::Yaml | Language::Json => self.spell_yaml(text)?,
            Language::Multipart => self.spell_multipart(text)?,
            Language::CloudInitJinja => self.spell_jinja(text)?,
            Language::Unit | Language::Toml | Language::Unknown => {
                self.spell_file(text, language)?
            }
            Language::Sed | Language::Printf => self.spell_argument(text, language)?,
            Language::Data => self
                .holes_in(text)
                .map(|(at, it)| (at, it.text.clone()))
                .collect(),
        };
        // What stands in a place that no reader above knows.
        for (index, hole) in self.holes_in(text) {
            if spelled.contains_key(&index) {
                continue;
            }
            if !hole.is_plain() {
                return Err(hole.refuse("this value cannot be escaped where it stands: give it to a shell variable first, and use that here"));
            }
            spelled.insert(index, hole.text.clone());
        }
        Ok(spelled)
    }

    /// Spells the values in a string of the outer language, for the language that reads that string.
    fn spell_inside(self, text: &str, language: Language) -> Result<Spelled, Fault> {
        let is_all = |(range, _): (std::ops::Range<usize>, _)| range.len() == text.trim().len();
        let language = match markers(text).next().map(is_all) {
            None => return Ok(Spelled::new()),
            Some(true) => Language::Data,
            Some(false) => language,
        };
        let depth = self.depth + 1;
        Self { depth, ..self }.spell(text, language)
    }

    /// cloud-init fills in tags of its own before it reads the rest.
    fn spell_jinja(self, text: &str) -> Result<Spelled, Fault> {
        let (_, body) = text.split_once('\n').unwrap_or_default();
        let body = without_tags(&without_tags(body, "{%", "%}", ""), "{{", "}}", "x");
        let spelled = match Language::of(&body) {
            Language::CloudInitJinja | Language::Multipart => {
                self.spell(&body, Language::Unknown)?
            }
            language => self.spell(&body, language)?,
        };
        let has_tag = |text: &str| ["{{", "{%", "{#"].iter().any(|tag| text.contains(tag));
        match self.holes_in(text).find(|(_, hole)| has_tag(&hole.text)) {
            Some((_, hole)) => Err(hole.refuse("cloud-init would take this value for a Jinja tag")),
            None => Ok(spelled),
        }
    }
}

fn without_tags(text: &str, open: &str, close: &str, stand_in: &str) -> String {
    let mut pieces = text.split(open);
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        result.extend([
            stand_in,
            piece.split_once(close).map_or(piece, |(_, rest)| rest),
        ]);
    }
    result
}
