//! Checks that SUMMARY.md and the pages agree.

use std::path::Path;

use anyhow::{Context, Result};
use mdbook_summary::SummaryItem;

use crate::book::page::{Page, SUMMARY};
use crate::problem::{Place, Problem};
use crate::repo::{self, Repo};

pub fn check(repo: &Repo, pages: &[Page]) -> Result<Vec<Problem>> {
    let text = repo.read(SUMMARY)?;
    let summary = mdbook_summary::parse_summary(&text).with_context(|| format!("in {SUMMARY}"))?;
    let place_of = |needle: &str| {
        let index = text.lines().position(|line| line.contains(needle));
        Place::new(SUMMARY, index.unwrap_or(0) + 1)
    };

    let mut problems = Vec::new();
    let mut listed = Vec::new();
    let mut items = [
        summary.prefix_chapters,
        summary.numbered_chapters,
        summary.suffix_chapters,
    ]
    .concat();
    while let Some(item) = items.pop() {
        let SummaryItem::Link(link) = item else {
            continue;
        };
        items.extend(link.nested_items);
        let Some(location) = link.location else {
            let cause = format!("`{}` is listed without a page", link.name);
            problems
                .push(place_of(&link.name).problem(cause, "write the page, or remove the line"));
            continue;
        };
        let location = location.to_string_lossy();
        let path = repo::resolve(Path::new(SUMMARY), &location);
        match pages.iter().find(|page| Some(&page.path) == path.as_ref()) {
            Some(page) => listed.push(&page.path),
            None => problems.push(place_of(&location).problem(
                format!("{location} is listed but missing"),
                "write the page, or remove the line",
            )),
        }
    }
    for page in pages {
        if !listed.contains(&&page.path) {
            let fix = format!("add a line for it to {SUMMARY}");
            problems.push(page.at(1).problem("this page is not in the summary", fix));
        }
        if !page.document.has_body {
            problems.push(
                page.at(1)
                    .problem("this page is empty", "write it, or remove it"),
            );
        }
    }
    Ok(problems)
}
