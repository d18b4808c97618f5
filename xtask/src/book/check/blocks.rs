//! What a page's code blocks may hold: code and output are included, never pasted.

use std::sync::LazyLock;

use regex::Regex;

use crate::book::include::Include;
use crate::book::page::Page;
use crate::markdown::Block;
use crate::problem::Problem;
use crate::repo::{GENERATED, RECORDED, has_extension};

/// Something that may not be pasted.
struct Kind {
    name: &'static str,
    labels: &'static [&'static str],
    /// A line that gives it away under any other label.
    telltale: Regex,
    fix: &'static str,
}

static KINDS: LazyLock<[Kind; 5]> = LazyLock::new(|| {
    let line = |pattern: &str| Regex::new(&format!(r"(?mx)^[\ \t]*({pattern})")).unwrap();
    let include_a_file = "include it from a file that a test uses";
    [
        Kind {
            name: "Rust",
            labels: &["rust", "rs"],
            telltale: line(
                r"(pub\ )?(async\ )?fn\ \w+[(<] | use\ \w+::.*;$ | let\ .+=.+;$ | \#\[\w+
                | impl[\ <].*\{ | (pub\ )?(struct|trait)\ [A-Z].*[{;] | pub\ enum\ ",
            ),
            fix: "put the code in a reference provider, inside an anchor, and include it",
        },
        Kind {
            name: "YAML",
            labels: &["yaml", "yml"],
            telltale: line(r"apiVersion:\ | \w+:\n\ *-\ \w+:\ "),
            fix: include_a_file,
        },
        Kind {
            name: "proto",
            labels: &["proto", "protobuf", "proto3"],
            telltale: line(r"syntax\ =\ .proto | rpc\ \w+\ ?\( | message\ \w+\ \{"),
            fix: include_a_file,
        },
        Kind {
            name: "Go",
            labels: &["go", "golang"],
            telltale: line(r"func\ [\w(].*\{$ | type\ \w+\ (struct|interface)\ \{"),
            fix: include_a_file,
        },
        Kind {
            name: "output",
            labels: &[
                "console",
                "shell-session",
                "shellsession",
                "terminal",
                "output",
            ],
            telltale: line(r"\$\ \w"),
            fix: "include a transcript from book/generated; a command to type goes in an `sh` block, with no prompt",
        },
    ]
});

pub fn check(page: &Page) -> Vec<Problem> {
    let mut problems = Vec::new();
    for block in &page.document.blocks {
        let fault = match page.include_in(block) {
            Some(include) => check_included(block, include),
            // A malformed include has been reported as that.
            None if block.text.trim().starts_with("{{#")
                && block.text.trim().lines().count() == 1 =>
            {
                None
            }
            None => check_written(block),
        };
        problems.extend(fault.map(|(cause, fix)| page.at(block.line).problem(cause, fix)));
    }
    for line in &page.document.raw_blocks {
        let place = page.at(*line);
        problems.push(place.problem("a raw <pre> block escapes the checks", "use a fenced block"));
    }
    problems
}

type Fault = (String, &'static str);

fn check_written(block: &Block) -> Option<Fault> {
    let language = block.language();
    // These two show syntax of their own that can look like anything.
    if language == "mermaid" || language == "markdown" {
        return None;
    }
    let labelled = KINDS
        .iter()
        .find(|kind| kind.labels.contains(&language.as_str()));
    match labelled.or_else(|| {
        KINDS
            .iter()
            .find(|kind| kind.telltale.is_match(&block.text))
    }) {
        Some(kind) => Some((format!("pasted {}", kind.name), kind.fix)),
        None => language.is_empty().then(unlabelled),
    }
}

fn check_included(block: &Block, include: &Include) -> Option<Fault> {
    let file = &include.file;
    let name = file.display();
    let is_rust = has_extension(file, "rs");
    let is_output = file.starts_with(GENERATED) || file.starts_with(RECORDED);

    if is_rust && block.label != "rust" {
        Some((
            format!("{name} is in a block labelled `{}`", block.label),
            "label it `rust`, with no attribute: every listing is verified",
        ))
    } else if !is_rust && block.is_rust() {
        Some((
            format!("{name} is not a Rust file"),
            "label the block with the file's language",
        ))
    } else if !is_output && block.language() == "console" {
        Some((
            format!("{name} is not a transcript"),
            "include output from book/generated or book/recorded",
        ))
    } else {
        block.label.is_empty().then(unlabelled)
    }
}

fn unlabelled() -> Fault {
    (
        "an indented or unlabelled code block".into(),
        "fence it and name its language, such as `sh` or `text`",
    )
}
