//! Turns a page into the Markdown that mdBook renders.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use super::html::escape;
use super::include::{DIRECTIVE, Include, Quote};
use super::links::{Destination, destination};
use super::mermaid;
use super::page::Page;
use super::sources::Sources;
use crate::markdown::{self, Block, Flavor};
use crate::repo::{GENERATED, PAGES, RECORDED};

pub type Edit = (Range<usize>, String);

pub fn expand(page: &Page, sources: &mut Sources) -> String {
    let escapes = DIRECTIVE
        .find_iter(&page.text)
        .filter(|found| found.as_str().starts_with('\\'));
    let mut edits: Vec<Edit> = escapes
        .map(|found| (found.start()..found.start() + 1, String::new()))
        .collect();
    for include in &page.includes {
        let Some(quote) = &include.quote else {
            continue;
        };
        let (range, text) = match page.block_around(include) {
            Some(block) => (block.range.clone(), listing(block, include, quote, sources)),
            None => (include.range.clone(), quote.text.clone()),
        };
        edits.push(indented(&page.text, range, &text));
    }
    let diagrams = page.document.blocks.iter();
    for block in diagrams.filter(|block| mermaid::is_diagram(block)) {
        let mut diagram = block.text.as_str();
        if let Some(quote) = page.include_in(block).and_then(|it| it.quote.as_ref()) {
            diagram = &quote.text;
        }
        let element = mermaid::element(diagram);
        edits.push(indented(&page.text, block.range.clone(), &element));
    }
    link_to_sources(&page.path, &apply(&page.text, edits), sources)
}

/// An edit that puts `text` in the place of `range`, at the same depth.
fn indented(page: &str, range: Range<usize>, text: &str) -> Edit {
    let mut text = text.replace('\n', &format!("\n{}", margin(page, range.start)));
    if page[range.clone()].ends_with('\n') {
        text.push('\n');
    }
    (range, text)
}

fn listing(block: &Block, include: &Include, quote: &Quote, sources: &mut Sources) -> String {
    let mut fence = "```".to_owned();
    while quote.text.contains(&fence) {
        fence.push('`');
    }
    let text = if block.is_rust() {
        keep_hash_lines(&quote.text)
    } else {
        quote.text.clone()
    };
    let code = format!("{fence}{}\n{text}\n{fence}", block.label);
    // A transcript names its own source: the command on its first line.
    if include.file.starts_with(GENERATED) || include.file.starts_with(RECORDED) {
        return code;
    }
    let mut url = sources.url(&include.place.file, &include.file);
    if include.anchor.is_some() {
        url += &sources.fragment(&quote.lines);
    }
    let name = escape(&include.file.to_string_lossy());
    format!("<div class=\"listing-source\"><a href=\"{url}\">{name}</a></div>\n\n{code}")
}

/// mdBook hides a line of Rust that starts with `# `, such as a comment in a YAML string,
/// unless the sign is doubled.
fn keep_hash_lines(code: &str) -> String {
    let lines = code.lines().map(|line| match line.trim_start().as_bytes() {
        [b'#'] | [b'#', b' ' | b'#', ..] => line.replacen('#', "##", 1),
        _ => line.to_owned(),
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// What keeps further lines inside the list item or quotation that holds `offset`.
fn margin(text: &str, offset: usize) -> String {
    let start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    text[start..offset].replace(|c| c != '>' && c != '\t', " ")
}

/// Points links to files outside the site at their sources.
fn link_to_sources(page: &Path, text: &str, sources: &mut Sources) -> String {
    let mut edits = Vec::new();
    for link in markdown::parse(text, Flavor::MdBook).links {
        let Destination::Local { path, .. } = destination(page, &link.target) else {
            continue;
        };
        if path.starts_with(PAGES) {
            continue;
        }
        if let Some(offset) = text[link.range.clone()].rfind(&link.target) {
            let start = link.range.start + offset;
            let length = link.target.find('#').unwrap_or(link.target.len());
            edits.push((start..start + length, sources.url(page, &path)));
        }
    }
    apply(text, edits)
}

/// Links that share a definition ask for the same edit, which is made once.
pub fn apply(text: &str, edits: Vec<Edit>) -> String {
    let by_start: BTreeMap<_, _> = edits.into_iter().map(|edit| (edit.0.start, edit)).collect();
    let mut text = text.to_owned();
    for (range, replacement) in by_start.into_values().rev() {
        text.replace_range(range, &replacement);
    }
    text
}
