//! Looks up `{{#include FILE:ANCHOR}}`. mdBook's own version succeeds when the file or the
//! anchor is missing, so the build, the checks and the doc-tests all use this one.

use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::anchors;
use crate::anchor_marker::is_marker;
use crate::markdown::{Document, line_at};
use crate::problem::{Place, Problem};
use crate::repo::{self, GENERATED, Repo, has_extension};

pub struct Include {
    pub place: Place,
    /// Where the directive stands in the page.
    pub range: Range<usize>,
    pub file: PathBuf,
    pub anchor: Option<String>,
    /// Missing when the file or anchor is.
    pub quote: Option<Quote>,
}

pub struct Quote {
    /// What the page shows: dedented, and without anchor lines.
    pub text: String,
    /// The lines of the file that it comes from, counted from 1.
    pub lines: RangeInclusive<usize>,
}

/// A directive, or a backslash and the start of one that is only being shown.
pub static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\\{\{#|\{\{\s*#(\w+)([^}\n]*)(\}\})?").unwrap());

pub fn find(
    repo: &Repo,
    page: &Path,
    text: &str,
    document: &Document,
) -> (Vec<Include>, Vec<Problem>) {
    let mut includes = Vec::new();
    let mut problems = Vec::new();
    for directive in DIRECTIVE.captures_iter(text) {
        let Some(kind) = directive.get(1) else {
            continue;
        };
        let range = directive.get_match().range();
        let place = Place::new(page, line_at(text, range.start));
        if kind.as_str() != "include" || directive.get(3).is_none() {
            problems.push(place.problem(
                format!("`{}` is not an include", &directive[0]),
                "write {{#include FILE:ANCHOR}}, or put a backslash before it to show it as text",
            ));
            continue;
        }
        match Include::parse(place, range, directive[2].trim()) {
            Ok(mut include) => {
                match include.read(repo) {
                    Ok(quote) => include.quote = Some(quote),
                    Err(problem) => problems.push(problem),
                }
                problems.extend(include.check_position(text, document));
                includes.push(include);
            }
            Err(problem) => problems.push(problem),
        }
    }
    (includes, problems)
}

impl Include {
    fn parse(place: Place, range: Range<usize>, argument: &str) -> Result<Self, Problem> {
        let (file, anchor) = match argument.split_once(':') {
            Some((file, anchor)) => (file, Some(anchor.to_owned())),
            None => (argument, None),
        };
        let is_numeric = |anchor: &str| anchor.chars().all(|c| c.is_ascii_digit() || c == ':');
        if anchor.as_deref().is_some_and(is_numeric) {
            return Err(place.problem(
                format!(
                    "`{argument}` includes by line number, which goes wrong when the file changes"
                ),
                "put a named anchor around those lines, and include that",
            ));
        }
        let Some(file) = repo::resolve(&place.file, file) else {
            return Err(place.problem(
                format!("`{file}` is outside the repository"),
                "give a path relative to this page",
            ));
        };
        Ok(Self {
            place,
            range,
            file,
            anchor,
            quote: None,
        })
    }

    fn read(&self, repo: &Repo) -> Result<Quote, Problem> {
        let source = repo.read(&self.file).map_err(|error| {
            let fix = if self.file.starts_with(GENERATED) {
                "create it with its command as the first line, and run `cargo xtask book --update`"
            } else {
                "correct the path, which is relative to this page"
            };
            self.place.problem(format!("{error:#}"), fix)
        })?;
        let lines = match &self.anchor {
            Some(name) => anchors::lines_of(name, &self.file, &source, &self.place)?,
            // A table's first line is its command.
            None if self.is_table() => 2..=source.lines().count(),
            None => 1..=source.lines().count(),
        };
        let shown: Vec<_> = (1..)
            .zip(source.lines())
            .filter(|(number, line)| lines.contains(number) && !is_marker(line))
            .map(|(_, line)| line)
            .collect();
        let text = dedent(&shown).trim_matches('\n').to_owned();
        if text.is_empty() {
            let fix = if self.is_table() {
                "run `cargo xtask book --update`"
            } else {
                "include something that has content"
            };
            return Err(self.place.problem(format!("{} is empty", self.name()), fix));
        }
        Ok(Quote { text, lines })
    }

    fn check_position(&self, page: &str, document: &Document) -> Option<Problem> {
        let directive = &page[self.range.clone()];
        let mut blocks = document.blocks.iter();
        match blocks.find(|block| block.range.contains(&self.range.start)) {
            Some(block) if block.text.trim() != directive => Some(self.place.problem(
                "something is pasted beside this include",
                "give each include a code block of its own, with nothing else in it",
            )),
            None if !self.is_table() => Some(self.place.problem(
                format!("{} is included outside a code block", self.name()),
                format!("put it in a fenced block; only tables from {GENERATED} are included bare"),
            )),
            _ => None,
        }
    }

    fn is_table(&self) -> bool {
        self.file.starts_with(GENERATED) && has_extension(&self.file, "md")
    }

    /// `FILE` or `FILE:ANCHOR`, from the repository's root.
    pub fn name(&self) -> String {
        match &self.anchor {
            Some(anchor) => format!("{}:{anchor}", self.file.display()),
            None => self.file.display().to_string(),
        }
    }
}

fn dedent(lines: &[&str]) -> String {
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let is_blank = |line: &&str| line.trim().is_empty();
    let common = lines
        .iter()
        .filter(|line| !is_blank(line))
        .map(indent)
        .min()
        .unwrap_or(0);
    let lines = lines
        .iter()
        .map(|line| if is_blank(line) { "" } else { &line[common..] });
    lines.collect::<Vec<_>>().join("\n")
}
