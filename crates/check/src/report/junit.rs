//! The report for CI systems.

use std::fmt::{self, Display, Formatter};

use super::{Report, Status, human::Details};

pub struct Junit<'a>(pub &'a Report);

impl Display for Junit<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let suite = report.suite;
        let incomplete = report.why_incomplete();
        let errors = usize::from(incomplete.is_some());
        let tests = report.outcomes.len() + errors;
        let failures = report
            .outcomes
            .iter()
            .filter(|outcome| report.fails(outcome))
            .count();
        let skipped =
            report.with(Status::NotChecked).count() + report.with(Status::Skipped).count();

        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(f, "<testsuites>")?;
        writeln!(
            f,
            r#"  <testsuite name="{suite}" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
        )?;
        for outcome in &report.outcomes {
            let details = escape(&Details(outcome).to_string());
            let body = match outcome.status {
                _ if report.fails(outcome) => {
                    let (level, summary) = (outcome.rule.level, escape(outcome.rule.summary));
                    format!(r#"<failure type="{level}" message="{summary}">{details}</failure>"#)
                }
                Status::Passed | Status::Failed => String::new(),
                Status::Warned => format!("<system-out>{details}</system-out>"),
                Status::Skipped => r#"<skipped message="skipped on request"/>"#.to_owned(),
                Status::NotChecked => format!(
                    r#"<skipped message="{}"/>"#,
                    escape(&outcome.notes.join("; "))
                ),
            };
            writeln!(
                f,
                r#"    <testcase classname="{suite}" name="{}">{body}</testcase>"#,
                outcome.rule.id
            )?;
        }
        // Without this case, a CI system that reads only the file would show a pass.
        if let Some(reason) = incomplete {
            let (reason, left) = (escape(reason), escape(&report.left_behind.join("\n")));
            writeln!(
                f,
                r#"    <testcase classname="{suite}" name="completed"><error message="{reason}">{left}</error></testcase>"#
            )?;
        }
        writeln!(f, "  </testsuite>\n</testsuites>")
    }
}

/// The characters that XML forbids outright were spelt out when the text entered the report.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
