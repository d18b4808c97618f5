//! Anchors: the pairs of comments that mark what a page quotes.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::page::Page;
use crate::anchor_marker::{MARKER, is_marker};
use crate::problem::{Place, Problem};
use crate::repo::{PAGES, Repo, has_extension};

/// The xtask's tests are full of anchors that are wrong on purpose.
const FIXTURES: &str = "xtask/tests";

static MARKER_AFTER_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s(//|#)\s*ANCHOR(_END)?:").unwrap());

/// The lines that open and close one name. A sound anchor has one of each.
#[derive(Default)]
struct Markers {
    opens: Vec<usize>,
    closes: Vec<usize>,
}

/// The lines between an anchor's markers, for the include at `wanted_at`.
pub fn lines_of(
    name: &str,
    file: &Path,
    source: &str,
    wanted_at: &Place,
) -> Result<RangeInclusive<usize>, Problem> {
    let anchors = scan(source);
    if let Some(markers) = anchors.get(name) {
        return markers.lines(name, file, source);
    }
    let names: Vec<_> = anchors.into_keys().collect();
    let fix = match names.as_slice() {
        [] => "add the anchor; the file has none".to_owned(),
        _ => format!("add the anchor, or use one of: {}", names.join(", ")),
    };
    Err(wanted_at.problem(format!("{} has no anchor `{name}`", file.display()), fix))
}

/// Checks that every anchor in the repository is sound, and that a page uses it.
pub fn check(repo: &Repo, pages: &[Page]) -> Result<Vec<Problem>> {
    let used: BTreeSet<_> = pages
        .iter()
        .flat_map(|page| &page.includes)
        .filter_map(|include| Some((&include.file, include.anchor.as_deref()?)))
        .collect();
    let mut problems = Vec::new();
    for file in repo.files("")? {
        let is_markdown = has_extension(&file, "md");
        if file.starts_with(FIXTURES) || (is_markdown && file.starts_with(PAGES)) {
            continue;
        }
        let bytes = std::fs::read(repo.path(&file))?;
        let source = String::from_utf8_lossy(&bytes);
        for (name, markers) in scan(&source) {
            match markers.lines(name, &file, &source) {
                Err(problem) => problems.push(problem),
                Ok(_) if used.contains(&(&file, name)) => {}
                Ok(lines) => problems.push(Place::new(&file, lines.start() - 1).problem(
                    format!("anchor `{name}` is unused"),
                    "include it in a page, or remove its two markers",
                )),
            }
        }
        for (number, line) in (1..).zip(source.lines()) {
            if !is_markdown
                && line.contains("ANCHOR")
                && !is_marker(line)
                && MARKER_AFTER_CODE.is_match(line)
            {
                problems.push(Place::new(&file, number).problem(
                    "an anchor's marker shares its line with code",
                    "move the marker to a line of its own",
                ));
            }
        }
    }
    Ok(problems)
}

fn scan(source: &str) -> BTreeMap<&str, Markers> {
    let mut anchors = BTreeMap::<_, Markers>::new();
    for (number, line) in (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.contains("ANCHOR"))
    {
        let Some(marker) = MARKER.captures(line) else {
            continue;
        };
        let name = marker.get(2).map_or("", |name| name.as_str());
        let markers = anchors.entry(name).or_default();
        match marker.get(1) {
            None => markers.opens.push(number),
            Some(_) => markers.closes.push(number),
        }
    }
    anchors
}

impl Markers {
    fn lines(
        &self,
        name: &str,
        file: &Path,
        source: &str,
    ) -> Result<RangeInclusive<usize>, Problem> {
        let fault = |line: usize, what: &str, fix: &str| {
            Err(Place::new(file, line).problem(format!("anchor `{name}` {what}"), fix))
        };
        match (self.opens.as_slice(), self.closes.as_slice()) {
            ([_, again, ..], _) | (_, [_, again, ..]) => fault(
                *again,
                "is a duplicate",
                "give each anchor in a file its own name",
            ),
            ([open], [close]) if open < close => {
                let mut inside = source.lines().take(close - 1).skip(*open);
                if inside.all(|line| line.trim().is_empty() || is_marker(line)) {
                    return fault(
                        *open,
                        "is empty",
                        "put the markers around some code, or remove them",
                    );
                }
                Ok(open + 1..=close - 1)
            }
            ([open], _) => fault(
                *open,
                "is never closed",
                "add its ANCHOR_END marker below the code",
            ),
            ([], closes) => {
                let close = closes.first().copied().unwrap_or(1);
                fault(
                    close,
                    "is never opened",
                    "add its ANCHOR marker above the code",
                )
            }
        }
    }
}
