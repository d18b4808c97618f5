//! The text that book/theme/search looks through. mdBook's own index keeps a section as one string,
//! so it cannot tell which row of a table a log line belongs to.

use std::mem;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use serde_json::{Value, json};

use crate::markdown::{self, Flavor};
use crate::repo::url_path;

pub const INDEX: &str = "searchindex.js";

#[derive(Default)]
pub struct Index {
    sections: Vec<Value>,
}

/// What stands between one heading and the next.
#[derive(Default)]
struct Section {
    id: String,
    heading: String,
    /// Paragraphs, list items and table rows, with inline code in backticks. Each line of a `text`
    /// block is a message that a reader may meet, and counts as a paragraph of inline code.
    passages: Vec<String>,
    listings: Vec<String>,
}

impl Index {
    /// Adds a page, given its path within the book and its Markdown with the includes expanded.
    pub fn add(&mut self, page: &Path, text: &str) {
        let url = url_path(&page.with_extension("html"));
        let sections = sections(text);
        let title = sections.first().map(|first| &first.heading);
        self.sections.extend(sections.iter().map(|section| {
            json!({
                "page": url,
                "title": title,
                "id": section.id,
                "heading": section.heading,
                "passages": section.passages,
                "listings": section.listings,
            })
        }));
    }

    /// A script, because a page that comes from disk may not fetch.
    pub fn script(self) -> String {
        format!("window.searchSections = {};\n", Value::from(self.sections))
    }
}

fn sections(text: &str) -> Vec<Section> {
    let mut headings = markdown::parse(text, Flavor::MdBook).headings.into_iter();
    let mut sections = Vec::new();
    let mut section = Section::default();
    let mut words = String::new();
    let mut is_text = false;
    for event in markdown::events(text, Flavor::MdBook) {
        if let Event::Start(Tag::CodeBlock(kind)) = &event {
            is_text = matches!(kind, CodeBlockKind::Fenced(label) if &**label == "text");
        }
        match event {
            Event::Text(text) => words += &text,
            Event::Code(code) => words += &format!("`{code}`"),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            Event::End(TagEnd::TableCell) if !words.is_empty() => words += " · ",
            Event::Start(Tag::Heading { .. }) => {
                sections.push(mem::take(&mut section));
                section.id = headings.next().map(|it| it.id).unwrap_or_default();
            }
            Event::End(TagEnd::Heading(_)) => {
                section.heading = mem::take(&mut words).replace('`', "");
            }
            Event::End(TagEnd::CodeBlock) if is_text => {
                let quoted = |line: &str| format!("`{}`", line.replace('`', "'"));
                section
                    .passages
                    .extend(mem::take(&mut words).lines().map(quoted));
            }
            Event::End(TagEnd::CodeBlock) => section.listings.push(mem::take(&mut words)),
            // The text of a list item has no paragraph around it, and ends where a block starts.
            Event::Start(Tag::List(_) | Tag::CodeBlock(_))
            | Event::End(
                TagEnd::Paragraph
                | TagEnd::Item
                | TagEnd::TableHead
                | TagEnd::TableRow
                | TagEnd::DefinitionListDefinition,
            ) if !words.is_empty() => {
                let passage = mem::take(&mut words);
                let passage = passage.trim_end_matches([' ', '·']);
                section.passages.push(passage.to_owned());
            }
            Event::End(TagEnd::DefinitionListTitle) => words += ": ",
            _ => {}
        }
    }
    sections.push(section);
    sections.retain(|section| !section.heading.is_empty() || !section.passages.is_empty());
    sections
}
