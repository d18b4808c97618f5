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
                let is_echoed = || {
                    matches!(piece.quoting, Quoting::Single | Quoting::Double)
                        && known_command(&piece).first() == Some(&"echo")
                };
                if hole.form == Form::Value
                    && hole.text.contains(|c| c == '\\' || is_unprintable(c))
                    && is_echoed()
                {
                    return Err(
                        hole.refuse("some shells' `echo` would change this value: use `printf %s`")
                    );
                }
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
    let declared = Language::declared_by(&piece.text);
    match piece.quoting {
        Quoting::Bare | Quoting::Backticks | Quoting::Comment => None,
        Quoting::Single | Quoting::Double => {
            Some(declared.unwrap_or_else(|| reader_of_argument(piece)))
        }
        Quoting::HereDocument { .. } => {
            let language = declared.or_else(|| destination(piece.command));
            Some(language.unwrap_or_else(|| Language::of(&piece.text)))
        }
    }
}

fn reader_of_argument(piece: &Piece<'_>) -> Language {
    if takes_code(&words(piece.command)) {
        return Language::Shell;
    }
    match known_command(piece)[..] {
        ["sed", ..] => Language::Sed,
        ["printf"] => Language::Printf,
        ["echo"] => destination(piece.rest.split([';', '&']).next().unwrap_or_default())
            .unwrap_or(Language::Data),
        _ if piece.text.starts_with("{\"") => Language::Json,
        _ => Language::Data,
    }
}

/// The words before a string, if it is an argument of a program whose reading of it is known.
fn known_command<'a>(piece: &Piece<'a>) -> Vec<&'a str> {
    let last = [" | ", "; ", " && ", " || "]
        .iter()
        .filter_map(|it| piece.command.rfind(it));
    let mut command = words(&piece.command[last.max().unwrap_or(0)..]);
    let start = command
        .iter()
        .rposition(|word| ["echo", "printf", "sed"].contains(word));
    command.split_off(start.unwrap_or(command.len()))
}

/// The language of the file that a command writes, or of the shell that it feeds.
fn destination(command: &str) -> Option<Language> {
    let words = words(command);
    let of_file = words.iter().find_map(|word| Language::of_file(word));
    of_file.or_else(|| {
        words
            .iter()
            .any(|word| is_shell(word))
            .then_some(Language::Shell)
    })
}

fn words(command: &str) -> Vec<&str> {
    let words = command.split(|c: char| c.is_whitespace() || "<>|;&(\"'".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}
