//! The parts of a Markdown file that the checks look at.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{BrokenLink, CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Who renders the file. The two derive different IDs from a heading with `--` in it.
#[derive(Clone, Copy)]
pub enum Flavor {
    MdBook,
    GitHub,
}

#[derive(Default)]
pub struct Document {
    pub blocks: Vec<Block>,
    pub links: Vec<Link>,
    pub headings: Vec<Heading>,
    /// The inline code that stands outside links and headings.
    pub codes: Vec<Code>,
    /// The line and label of each `[text][label]` whose label is not defined.
    pub undefined_labels: Vec<(usize, String)>,
    /// The lines where a raw `<pre>` opens.
    pub raw_blocks: Vec<usize>,
    /// What a link's fragment may name.
    pub ids: BTreeSet<String>,
    /// Whether there is anything but headings and comments.
    pub has_body: bool,
}

pub struct Heading {
    pub start: usize,
    pub id: String,
}

pub struct Code {
    pub text: String,
    /// With its backticks.
    pub range: Range<usize>,
}

pub struct Block {
    pub line: usize,
    pub range: Range<usize>,
    /// What follows the opening fence; empty for an indented block.
    pub label: String,
    pub text: String,
}

impl Block {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let words = self.label.split([',', ' ', '\t', '{', '}', '.']);
        words.filter(|word| !word.is_empty())
    }

    pub fn language(&self) -> String {
        self.words().next().unwrap_or_default().to_lowercase()
    }

    pub fn is_rust(&self) -> bool {
        matches!(self.language().as_str(), "rust" | "rs")
    }
}

#[derive(Clone)]
pub struct Link {
    pub line: usize,
    pub target: String,
    pub is_image: bool,
    /// The stretch of the file in which the target is written.
    pub range: Range<usize>,
}

pub fn parse(text: &str, flavor: Flavor) -> Document {
    let mut document = Document::default();
    let mut undefined_labels = Vec::new();
    let on_undefined = |link: BrokenLink| {
        // A lone `[word]` is usually just a word in brackets.
        if link.link_type != LinkType::Shortcut {
            undefined_labels.push((line_at(text, link.span.start), link.reference.to_string()));
        }
        None
    };
    let mut events =
        Parser::new_with_broken_link_callback(text, flavor.options(), Some(on_undefined))
            .into_offset_iter();
    let mut heading: Option<String> = None;
    let mut in_block = false;
    // Where the last link, image or heading ends.
    let mut plain_from = 0;

    while let Some((event, range)) = events.next() {
        let line = || line_at(text, range.start);
        match &event {
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Heading { .. }) => {
                plain_from = plain_from.max(range.end);
            }
            Event::InlineHtml(tag) if tag.starts_with("<a ") => {
                let rest = text[range.end..].find("</a>");
                plain_from = plain_from.max(range.end + rest.unwrap_or(0));
            }
            Event::Code(code) if range.start >= plain_from => document.codes.push(Code {
                text: code.to_string(),
                range: range.clone(),
            }),
            _ => {}
        }
        match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                in_block = true;
                document.has_body = true;
                document.blocks.push(Block {
                    line: line(),
                    label: match kind {
                        CodeBlockKind::Fenced(label) => label.trim().to_owned(),
                        CodeBlockKind::Indented => String::new(),
                    },
                    text: String::new(),
                    range,
                });
            }
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Start(Tag::Heading { id, .. }) => {
                heading = id.is_none().then(String::new);
                if let Some(id) = id {
                    document.add_heading(range.start, id.to_string());
                }
            }
            Event::End(TagEnd::Heading(_)) => {
                if let Some(title) = heading.take() {
                    document.add_heading(range.start, document.id_for(&title));
                }
            }
            Event::Text(words) | Event::Code(words) => {
                match (&mut heading, document.blocks.last_mut()) {
                    (Some(title), _) => title.push_str(&words),
                    (_, Some(block)) if in_block => block.text.push_str(&words),
                    _ => document.has_body = true,
                }
            }
            Event::Start(Tag::Link {
                link_type: LinkType::Email,
                ..
            }) => {}
            Event::Start(
                ref tag @ (Tag::Link {
                    ref dest_url,
                    ref id,
                    ..
                }
                | Tag::Image {
                    ref dest_url,
                    ref id,
                    ..
                }),
            ) => {
                let definition = events.reference_definitions().get(id);
                document.links.push(Link {
                    line: line(),
                    target: dest_url.to_string(),
                    is_image: matches!(tag, Tag::Image { .. }),
                    range: definition.map_or(range.clone(), |definition| definition.span.clone()),
                });
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => document.add_html(text, range),
            _ => {}
        }
    }
    drop(events);
    document.undefined_labels = undefined_labels;
    document
}

pub fn events(text: &str, flavor: Flavor) -> Parser<'_> {
    Parser::new_ext(text, flavor.options())
}

pub fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

impl Flavor {
    fn options(self) -> Options {
        let common = Options::ENABLE_TABLES
            | Options::ENABLE_FOOTNOTES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_GFM;
        match self {
            Self::GitHub => common,
            Self::MdBook => {
                common
                    | Options::ENABLE_HEADING_ATTRIBUTES
                    | Options::ENABLE_SMART_PUNCTUATION
                    | Options::ENABLE_DEFINITION_LIST
            }
        }
    }
}

impl Document {
    fn add_heading(&mut self, start: usize, id: String) {
        self.ids.insert(id.clone());
        self.headings.push(Heading { start, id });
    }

    fn id_for(&self, title: &str) -> String {
        let mut slug = title
            .trim()
            .to_lowercase()
            .replace(char::is_whitespace, "-");
        slug.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let mut id = slug.clone();
        let mut repeats = 0;
        while self.ids.contains(&id) {
            repeats += 1;
            id = format!("{slug}-{repeats}");
        }
        id
    }

    fn add_html(&mut self, text: &str, range: Range<usize>) {
        // Comments match too, so that nothing inside one does.
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)<!--.*?-->|(<pre\b)|\s(href|src|id|name)=["']([^"']*)["']"#).unwrap()
        });
        let html = &text[range.clone()];
        self.has_body |= !html.trim_start().starts_with("<!--");
        for part in PART.captures_iter(html) {
            let found = part.get_match();
            let line = line_at(text, range.start + found.start() + 1);
            if part.get(1).is_some() {
                self.raw_blocks.push(line);
            }
            match part.get(2).map(|name| name.as_str()) {
                Some("id" | "name") => self.ids.extend([part[3].to_owned()]),
                Some(attribute) => self.links.push(Link {
                    line,
                    target: part[3].to_owned(),
                    is_image: attribute == "src",
                    range: range.start + found.start()..range.start + found.end(),
                }),
                None => {}
            }
        }
    }
}
