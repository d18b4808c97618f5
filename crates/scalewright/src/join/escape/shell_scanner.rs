//! Splits a shell script by how its text is quoted.
//!
//! It follows quotes, substitutions, comments and here-documents, and no other grammar: a full
//! parser would refuse scripts that some shell runs. Text in any other place is left out.

/// Substitutions inside one another.
const DEEPEST: usize = 32;
/// Of the text that says what reads a string.
const LONGEST_COMMAND: usize = 1000;

pub(super) struct Piece<'a> {
    pub quoting: Quoting,
    /// As the shell passes it on, with an `x` for each substitution.
    pub text: String,
    /// What stands before a string in its line, or the whole line of a here-document.
    pub command: &'a str,
    /// What stands after a string in its line.
    pub rest: &'a str,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Quoting {
    Bare,
    Backticks,
    Comment,
    Single,
    Double,
    HereDocument { end: String, expands: bool },
}

pub(super) fn pieces(script: &str) -> Vec<Piece<'_>> {
    let mut scanner = Scanner {
        rest: script,
        pieces: Vec::new(),
        depth: 0,
    };
    scanner.commands(None);
    scanner.pieces
}

struct Scanner<'a> {
    rest: &'a str,
    pieces: Vec<Piece<'a>>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let c = characters.next()?;
        self.rest = characters.as_str();
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        rest.map(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and `end` with it.
    fn through(&mut self, end: &str) -> &'a str {
        let (text, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        text
    }

    fn push(&mut self, quoting: Quoting, text: impl Into<String>, command: &'a str) {
        let start = command.ceil_char_boundary(command.len().saturating_sub(LONGEST_COMMAND));
        let rest = &self.rest[..self.rest.floor_char_boundary(LONGEST_COMMAND)];
        self.pieces.push(Piece {
            quoting,
            text: text.into(),
            command: &command[start..],
            rest: rest.lines().next().unwrap_or_default(),
        });
    }

    fn commands(&mut self, closer: Option<char>) {
        self.depth += 1;
        if self.depth > DEEPEST {
            self.rest = "";
        }
        let (mut bare, mut open_brackets) = (String::new(), 0u32);
        let (mut line, mut here_documents) = (self.rest, Vec::new());
        loop {
            let command = &line[..line.len() - self.rest.len()];
            let starts_word = !command.ends_with(|c: char| !" \t;&|()".contains(c));
            match self.next() {
                None => break,
                Some(c) if Some(c) == closer && (c != ')' || open_brackets == 0) => break,
                Some('\\') => drop(self.next()),
                Some('\'') => {
                    let text = self.through("'");
                    self.push(Quoting::Single, text, command);
                }
                Some('"') => {
                    let text = self.expanding(Some('"'));
                    self.push(Quoting::Double, text, command);
                }
                Some('`') => self.commands(Some('`')),
                Some('$') if self.eat("'") => self.skip_c_string(),
                Some('$') if self.substitution() => {}
                Some('(') if starts_word && self.eat("(") => drop(self.through("))")),
                Some('#') if starts_word => {
                    let (text, rest) = self
                        .rest
                        .split_at(self.rest.find('\n').unwrap_or(self.rest.len()));
                    self.rest = rest;
                    self.push(Quoting::Comment, text, "");
                }
                Some('<') if self.eat("<<") => {}
                Some('<') if self.eat("<") => here_documents.push(self.here_document_head()),
                Some('\n') => {
                    for head in std::mem::take(&mut here_documents) {
                        self.here_document(head, command);
                    }
                    line = self.rest;
                }
                Some(c) => {
                    open_brackets = match c {
                        '(' => open_brackets.saturating_add(1),
                        ')' => open_brackets.saturating_sub(1),
                        _ => open_brackets,
                    };
                    bare.push(c);
                }
            }
        }
        let is_in_backticks = closer == Some('`');
        self.push(
            if is_in_backticks {
                Quoting::Backticks
            } else {
                Quoting::Bare
            },
            bare,
            "",
        );
        self.depth -= 1;
    }

    /// Reads `$(…)` or `$((…))`, if one follows the `$` that was just taken.
    fn substitution(&mut self) -> bool {
        if self.eat("((") {
            self.through("))");
        } else if self.eat("(") {
            self.commands(Some(')'));
        } else {
            return false;
        }
        true
    }

    fn skip_c_string(&mut self) {
        while let Some(c) = self.next().filter(|c| *c != '\'') {
            if c == '\\' {
                self.next();
            }
        }
    }

    /// Text in which only substitutions and a few backslashes mean anything.
    fn expanding(&mut self, closer: Option<char>) -> String {
        let mut text = String::new();
        while let Some(c) = self.next().filter(|c| Some(*c) != closer) {
            let is_special = |next: char| "$`\\".contains(next) || Some(next) == closer;
            match c {
                '\\' if self.rest.starts_with(is_special) => text.extend(self.next()),
                '\\' if self.rest.starts_with(char::is_alphabetic) => drop(self.next()),
                '`' => {
                    self.commands(Some('`'));
                    text.push('x');
                }
                '$' if self.substitution() => text.push('x'),
                '$' if self.eat("{") => {
                    self.through("}");
                    text.push('x');
                }
                c => text.push(c),
            }
        }
        text
    }

    /// The word after `<<`, and whether tabs may stand before the end.
    fn here_document_head(&mut self) -> (&'a str, bool) {
        let strips_tabs = self.eat("-");
        let rest = self.rest.trim_start_matches([' ', '\t']);
        let length = rest.find(|c: char| c.is_whitespace() || ";&|<>)".contains(c));
        let (word, rest) = rest.split_at(length.unwrap_or(rest.len()));
        self.rest = rest;
        (word, strips_tabs)
    }

    fn here_document(&mut self, (word, strips_tabs): (&str, bool), command: &'a str) {
        let end = word.replace(['\'', '"', '\\'], "");
        let (whole, mut length) = (self.rest, 0);
        while !self.rest.is_empty() {
            let line = self.through("\n");
            if end == line.trim_start_matches(|c| strips_tabs && c == '\t') {
                break;
            }
            length = whole.len() - self.rest.len();
        }
        let (body, expands) = (&whole[..length], end == word);
        let text = if expands {
            let after = std::mem::replace(&mut self.rest, body);
            let text = self.expanding(None);
            self.rest = after;
            text
        } else {
            body.to_owned()
        };
        self.push(Quoting::HereDocument { end, expands }, text, command);
    }
}
