//! Values in a shell script.

use super::{
    Form, Hole, Language, Layer, Spelled,
    language::{is_shell, takes_code},
    quote::{backslashed, is_unprintable, json, shell},
    shell_scanner::{Piece, Quoting, pieces},
};
use crate::join::fault::Fault;

impl Layer<'_> {
    pub(super) fn spell_shell(self, script: &str) -> Result<Spelled, Fault> {
        let mut spelled = Spelled::new();
        for piece in pieces(script) {
            let mut inner = match reader_of(&piece) {
                Some(language) => self.spell_inside(&piece.text, language)?,
                None => Spelled::new(),
            };
            for (index, hole) in self.holes_in(&piece.text) {
                let text = match inner.remove(&index) {
                    Some(text) => self.quoted(hole, &text, &piece.quoting)?,
                    None => self.word(hole, &piece.quoting)?,
                };
                spelled.insert(index, text);
            }
        }
        Ok(spelled)
    }

    fn word(self, hole: &Hole, quoting: &Quoting) -> Result<String, Fault> {
        let (text, is_inner) = (&hole.text, self.depth > 0);
        let prefers_quotes = self.outermost == Language::CloudConfig;
        match (hole.form, quoting) {
            (_, Quoting::Comment) if text.contains('\n') => {
                Err(hole.refuse("this value has several lines, and stands in a comment: remove it"))
            }
            (_, Quoting::Backticks) if text.contains(['$', '`', '\\']) => {
                Err(hole.refuse("this value would change between backticks: write `$(...)`"))
            }
            (Form::Code, _) => Ok(text.clone()),
            (Form::Shell, _) if is_inner && !(prefers_quotes && hole.is_plain()) => {
                Ok(text.clone())
            }
            _ if is_inner && text.contains('\n') => Err(hole.refuse(
                "this value has several lines, and would become one word of a command: print \
                 each piece of code by itself, or add the filter `shell`",
            )),
            _ if prefers_quotes && !text.contains(|c| "$`".contains(c) || is_unprintable(c)) => {
                Ok(json(text))
            }
            _ => Ok(shell(text)),
        }
    }

    fn quoted(self, hole: &Hole, text: &str, quoting: &Quoting) -> Result<String, Fault> {
        match quoting {
            Quoting::HereDocument { end, .. } if text.lines().any(|line| line.trim() == end) => {
                Err(hole.refuse("a line of this value would end the here-document"))
            }
            Quoting::HereDocument { expands: true, .. } => Ok(backslashed(text, "$`")),
            Quoting::Double => Ok(backslashed(text, "$`\"")),
            Quoting::Single => Ok(text.replace('\'', r"'\''")),
            _ => Ok(text.to_owned()),
        }
    }
}

/// The language in which a string is read once the shell has passed it on.
fn reader_of(piece: &Piece<'_>) -> Option<Language> {
    let words = piece
        .command
        .split(|c: char| c.is_whitespace() || "<>|;&\"'".contains(c));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let declared = Language::declared_by(&piece.text);
    match piece.quoting {
        Quoting::Bare | Quoting::Backticks | Quoting::Comment => None,
        Quoting::Single | Quoting::Double if takes_code(&words) => Some(Language::Shell),
        Quoting::Single | Quoting::Double => declared.or(Some(Language::Data)),
        Quoting::HereDocument { .. } => declared
            .or_else(|| words.iter().find_map(|word| Language::of_file(word)))
            .or_else(|| {
                words
                    .iter()
                    .any(|word| is_shell(word))
                    .then_some(Language::Shell)
            })
            .or_else(|| Some(Language::of(&piece.text))),
    }
}
