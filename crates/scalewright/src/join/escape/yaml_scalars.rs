//! The strings of a YAML or JSON document, and which language each one holds.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::{Language, language::takes_code};

/// cloud-init runs each string of these lists in a shell.
const COMMAND_LISTS: [&str; 2] = ["runcmd", "bootcmd"];
/// A file's text and its name, for cloud-init, Ignition and Talos.
const CONTENT_KEYS: [&str; 3] = ["content", "contents", "inline"];
const NAME_KEYS: [&str; 2] = ["path", "name"];
/// Of a command's words, when looking for `sh -c`.
const MOST_WORDS: usize = 8;

pub(super) struct Scalar {
    pub text: String,
    pub style: Style,
    pub language: Language,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Single,
    Double,
    Block,
    /// No string, but an alias or one end of a list or a map.
    Structure,
}

/// A list or a map that is being read.
#[derive(Default)]
struct Open {
    is_map: bool,
    /// The key under which it stands.
    key: String,
    /// The positions of its own nodes. In a map, keys and values alternate.
    children: Vec<usize>,
}

/// In the order of the text.
pub(super) fn scalars(text: &str) -> Result<Vec<Scalar>, ScanError> {
    let (mut all, mut open) = (Vec::<Scalar>::new(), Vec::<Open>::new());
    for event in Parser::new_from_str(text) {
        let (event, _) = event?;
        let parent = open.last_mut().filter(|_| event.is_node());
        let key = parent.and_then(|parent| {
            let key = parent
                .children
                .last()
                .filter(|_| parent.is_map && parent.children.len() % 2 == 1);
            let key = key.map(|at| all[*at].text.clone());
            parent.children.push(all.len());
            key
        });
        let (text, style) = match &event {
            Event::Scalar { value, style, .. } => (value.to_string(), style_of(style)),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                open.push(Open {
                    is_map: matches!(event, Event::MappingStart { .. }),
                    key: key.unwrap_or_default(),
                    children: Vec::new(),
                });
                ("[".to_owned(), Style::Structure)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                open.pop().unwrap_or_default().choose_languages(&mut all);
                ("]".to_owned(), Style::Structure)
            }
            alias if alias.is_node() => ("*".to_owned(), Style::Structure),
            _ => continue,
        };
        let language = Language::declared_by(&text).unwrap_or(Language::Data);
        all.push(Scalar {
            text,
            style,
            language,
        });
    }
    Ok(all)
}

fn style_of(style: &ScalarStyle) -> Style {
    match style {
        ScalarStyle::Plain { .. } => Style::Plain,
        ScalarStyle::SingleQuoted { .. } => Style::Single,
        ScalarStyle::DoubleQuoted { .. } => Style::Double,
        _ => Style::Block,
    }
}

impl Open {
    fn choose_languages(&self, all: &mut [Scalar]) {
        let text = |at: &usize| all[*at].text.as_str();
        let mut chosen = Vec::new();
        if self.is_map {
            let (pairs, _) = self.children.as_chunks();
            let under = |keys: &'static [&str]| {
                pairs
                    .iter()
                    .filter(move |[key, _]| keys.contains(&text(key)))
            };
            let by_name = under(&NAME_KEYS).find_map(|[_, name]| Language::of_file(text(name)));
            for [_, content] in under(&CONTENT_KEYS) {
                let declared = Language::declared_by(text(content));
                chosen.push((
                    *content,
                    declared
                        .or(by_name)
                        .unwrap_or_else(|| Language::of(text(content))),
                ));
            }
        } else {
            let words = Vec::from_iter(self.children.iter().take(MOST_WORDS).map(text));
            for (position, at) in self.children.iter().enumerate() {
                if COMMAND_LISTS.contains(&self.key.as_str())
                    || words.get(..position).is_some_and(takes_code)
                {
                    chosen.push((*at, Language::Shell));
                }
            }
        }
        for (at, language) in chosen {
            all[at].language = language;
        }
    }
}
