//! A YAML or JSON document as a tree that keeps line numbers, and scalars as they were written.
//!
//! The YAML parser's events are gathered here, and not by its own serde layer, so that every
//! error can name its key, and none quotes the file.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};

use super::{
    MAX_DEPTH,
    error::{Mistake, key_excerpt},
    syntax,
};

/// What a node counts towards the limit on size, besides its text: about what it takes once read.
const NODE_BYTES: usize = 64;

/// Cheap to clone: an alias shares its anchor's contents.
#[derive(Clone)]
pub(crate) struct Node {
    pub line: u64,
    pub value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// Only a `plain` scalar, one without quotes, can be null.
    Scalar {
        text: Rc<str>,
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub line: u64,
    pub key: Rc<str>,
    pub value: Value,
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn plain(&self) -> Option<&str> {
        match self {
            Self::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }
}

/// The one document, which aliases may expand to `most_bytes`. Empty ones, which a stray `---`
/// makes, do not count.
pub(crate) fn parse(text: &str, most_bytes: usize) -> Result<Option<Node>, Mistake> {
    let mut builder = Builder {
        text,
        most_bytes,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        bytes: 0,
        deepest: 0,
    };
    let mut document = None;
    while let Some(node) = builder.node(0)? {
        if node.value.is_null() {
            continue;
        }
        if document.is_some() {
            let problem = "a second document starts here; remove the `---` above it";
            return Err(Mistake::new(problem).at(node.line, ""));
        }
        document = Some(node);
    }
    Ok(document)
}

struct Builder<'a> {
    text: &'a str,
    most_bytes: usize,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    /// The size so far, with aliases written out.
    bytes: usize,
    /// The greatest depth reached inside the node that is being built.
    deepest: usize,
}

struct Anchored {
    value: Value,
    bytes: usize,
    height: usize,
}

impl<'a> Builder<'a> {
    /// The next node, or `None` at the end of the enclosing list, map or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        let Some((event, line)) = self.next_start()? else {
            return Ok(None);
        };
        let bytes_before = self.bytes;
        let deepest_outside = std::mem::take(&mut self.deepest);

        let value = self
            .value(&event, depth)
            .map_err(|mistake| mistake.at(line, ""))?;
        if let Some(anchor) = event.anchor_id() {
            let (bytes, height) = (self.bytes - bytes_before, self.deepest - depth);
            self.anchors.insert(
                anchor,
                Anchored {
                    value: value.clone(),
                    bytes,
                    height,
                },
            );
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(Some(Node { line, value }))
    }

    fn next_start(&mut self) -> Result<Option<(Event<'a>, u64)>, Mistake> {
        for event in &mut self.events {
            match event.map_err(|error| syntax::explain(&error, self.text))? {
                (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => break,
                (event, span) if event.is_node() => {
                    return Ok(Some((event, span.start.line() as u64)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn value(&mut self, event: &Event<'_>, depth: usize) -> Result<Value, Mistake> {
        self.count(NODE_BYTES, depth)?;
        if event.tag().is_some_and(Tag::is_custom) {
            return Err(Mistake::new(
                "YAML tags are not read; quote a value that starts with `!`",
            ));
        }
        match event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                self.count(value.len(), depth)?;
                let is_text = tag
                    .as_ref()
                    .is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let plain = matches!(style, ScalarStyle::Plain { .. }) && !is_text;
                Ok(Value::Scalar {
                    text: value.as_ref().into(),
                    plain,
                })
            }
            Event::SequenceStart { .. } => {
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                Ok(Value::List(items.collect::<Result<_, _>>()?))
            }
            Event::MappingStart { .. } => self.map(depth + 1),
            alias => {
                let anchored = alias
                    .alias_id()
                    .and_then(|anchor| self.anchors.get(&anchor));
                let Some(Anchored {
                    value,
                    bytes,
                    height,
                }) = anchored
                else {
                    return Err(Mistake::new(
                        "this alias is inside its own anchor; move it out",
                    ));
                };
                let value = value.clone();
                self.count(*bytes, depth + height)?;
                Ok(value)
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Mistake> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut lines = HashMap::new();
        while let Some(Node { line, value: key }) = self.node(depth)? {
            let (Value::Scalar { text: key, plain }, Some(Node { value, .. })) =
                (key, self.node(depth)?)
            else {
                let problem = "a key must be plain text; is this a `{{ template }}` left unfilled?";
                return Err(Mistake::new(problem).at(line, ""));
            };
            let is_merge = plain && &*key == "<<";
            if let Some(first) = lines.insert(key.clone(), line) {
                let fix = if is_merge {
                    "write `<<: [*one, *other]`"
                } else {
                    "remove one"
                };
                let problem = format!("this key is already set on line {first}; {fix}");
                return Err(Mistake::new(problem).at(line, &key_excerpt(&key)));
            }
            if is_merge {
                merged = merge_sources(&value).map_err(|mistake| mistake.at(line, "<<"))?;
            } else {
                entries.push(Entry { line, key, value });
            }
        }
        // A map's own keys win over merged ones, and an earlier source over a later one.
        let mut taken: HashSet<_> = lines.into_keys().collect();
        entries.extend(
            merged
                .into_iter()
                .filter(|entry| taken.insert(entry.key.clone())),
        );
        Ok(Value::Map(entries.into()))
    }

    fn count(&mut self, bytes: usize, depth: usize) -> Result<(), Mistake> {
        self.bytes += bytes;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(syntax::too_deep());
        }
        if self.bytes > self.most_bytes {
            return Err(Mistake::new(format!(
                "with its aliases written out, the file is over the limit of {} MiB, at \
                 {NODE_BYTES} bytes or more for each key and value; use fewer",
                self.most_bytes >> 20
            )));
        }
        Ok(())
    }
}

fn merge_sources(value: &Value) -> Result<Vec<Entry>, Mistake> {
    let sources = match value {
        Value::List(items) => items.iter().map(|item| &item.value).collect(),
        single => vec![single],
    };
    let mut merged = Vec::new();
    for source in sources {
        let Value::Map(entries) = source else {
            return Err(Mistake::new("only maps can be merged; write `<<: *name`"));
        };
        merged.extend_from_slice(entries);
    }
    Ok(merged)
}
