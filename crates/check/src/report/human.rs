//! The report for people: what was not checked, then the findings, and the verdict last.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSplitter};

use super::{Outcome, Report, Status, Verdict};
use crate::rules::Level;

const WIDTH: usize = 96;
const MOST_EVIDENCE: usize = 3;
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const BOLD: Style = Style::new().bold();

pub struct Human<'a> {
    pub report: &'a Report,
    pub colour: bool,
}

impl Display for Human<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.notes(f, "Not checked", Status::NotChecked)?;
        self.notes(f, "Passed, with a note", Status::Passed)?;
        for (status, word, style) in [
            (Status::Warned, "WARN", YELLOW),
            (Status::Failed, "FAIL", RED),
        ] {
            for outcome in self.report.with(status) {
                let rule = outcome.rule;
                let title = self.paint(style, &format!("{word} {}", rule.id));
                let level = match (status, rule.level) {
                    (Status::Warned, Level::Must) => {
                        "a MUST that may be broken, with no proof".to_owned()
                    }
                    (_, level) => level.to_string(),
                };
                writeln!(f, "{title} ({level}; {})", rule.basis)?;
                writeln!(f, "{}", Details(outcome))?;
            }
        }
        if !self.report.left_behind.is_empty() {
            writeln!(
                f,
                "{}",
                self.paint(RED, "Left behind: see to these by hand")
            )?;
            for thing in &self.report.left_behind {
                writeln!(f, "  {thing}")?;
            }
            writeln!(f)?;
        }
        self.releases(f)?;
        self.summary(f)
    }
}

impl Human<'_> {
    fn paint(&self, style: Style, text: &str) -> String {
        if self.colour {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }

    /// Each rule stands once, and rules that share their reasons share a line.
    fn notes(&self, f: &mut Formatter<'_>, title: &str, status: Status) -> fmt::Result {
        let mut reasons: Vec<(String, Vec<&str>)> = Vec::new();
        for outcome in self
            .report
            .with(status)
            .filter(|outcome| !outcome.notes.is_empty())
        {
            let notes = outcome.notes.join("; ");
            match reasons.iter_mut().find(|(reason, _)| *reason == notes) {
                Some((_, ids)) => ids.push(outcome.rule.id),
                None => reasons.push((notes, vec![outcome.rule.id])),
            }
        }
        if reasons.is_empty() {
            return Ok(());
        }
        writeln!(f, "{}", self.paint(BOLD, title))?;
        for (reason, ids) in reasons {
            wrapped(f, "  ", "    ", &format!("{}: {reason}", ids.join(", ")))?;
        }
        writeln!(f)
    }

    fn releases(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(release) = self.report.release {
            let known = release.judged_as();
            writeln!(f, "Judged for Cluster Autoscaler {known}.")?;
            if known != release {
                let note = format!(
                    "Note: {release} is newer than this checker, so whatever has changed since \
                     {known} was not checked."
                );
                wrapped(f, "", "  ", &note)?;
            }
        }
        let Some(serves) = &self.report.serves else {
            return Ok(());
        };
        let runs: Vec<_> = serves.iter().map(ToString::to_string).collect();
        let proviso = match self.report.with(Status::Failed).next() {
            Some(_) => ", once the failures are fixed",
            None => "",
        };
        writeln!(
            f,
            "Can serve Cluster Autoscaler {}{proviso}.",
            runs.join(" and ")
        )?;
        for limit in &self.report.limits {
            let (sent, got) = (&limit.evidence.sent, &limit.evidence.got);
            let line = format!(
                "Not {} ({}): {sent} got {got}.",
                limit.releases, limit.rule.id
            );
            wrapped(f, "  ", "    ", &line)?;
        }
        Ok(())
    }

    fn summary(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.report;
        if let Some(reason) = report.why_incomplete() {
            wrapped(f, "", "  ", &format!("Incomplete: {reason}."))?;
        }
        let verdict = match report.verdict() {
            Verdict::Holds => self.paint(GREEN, "PASS"),
            Verdict::Broken => self.paint(RED, "FAIL"),
            Verdict::Incomplete => self.paint(YELLOW, "INCOMPLETE"),
        };
        let kinds = [
            (Status::Passed, "passed"),
            (Status::Failed, "failed"),
            (Status::Warned, "warned"),
            (Status::NotChecked, "not checked"),
            (Status::Skipped, "skipped"),
        ];
        let counts = kinds.map(|(status, words)| (report.with(status).count(), words));
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, words)| format!("{count} {words}"))
            .collect();
        let has = |status| report.with(status).next().is_some();
        let why = match report.verdict() {
            Verdict::Broken if !has(Status::Failed) => " (--strict makes a warning a failure)",
            Verdict::Holds if has(Status::Warned) => " (a warning fails only with --strict)",
            _ => "",
        };
        writeln!(f, "{verdict}: {}{why}", counts.join(", "))
    }
}

/// The body of a finding.
pub struct Details<'a>(pub &'a Outcome);

impl Display for Details<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Outcome { rule, evidence, .. } = self.0;
        let mut field =
            |name: &str, text: &str| wrapped(f, &format!("  {name:<6}"), "        ", text);
        field("Rule", rule.summary)?;
        for exchange in evidence.iter().take(MOST_EVIDENCE) {
            field("Sent", &exchange.sent)?;
            field("Got", &exchange.got)?;
        }
        if evidence.len() > MOST_EVIDENCE {
            field(
                "",
                &format!(
                    "and {} more, which --format json lists",
                    evidence.len() - MOST_EVIDENCE
                ),
            )?;
        }
        field("Harm", rule.harm)?;
        field("Fix", rule.fix)?;
        field("Book", &rule.url())
    }
}

fn wrapped(f: &mut Formatter<'_>, first: &str, rest: &str, text: &str) -> fmt::Result {
    // Ids and links stay whole, so that they can be copied.
    let options = Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    writeln!(f, "{}", textwrap::fill(text, options))
}
