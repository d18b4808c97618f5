//! A value together with its place in the file.

use std::rc::Rc;

use serde::de::{DeserializeOwned, Error, Unexpected};

use super::{
    MAX_EXPANDED_BYTES,
    error::{Mistake, key_excerpt},
    file::{check_size, decode},
    tree::{self, Node, Value},
};
use crate::text::suggest;

/// Every item of a list has its own path, so a long one would multiply a document's memory.
const LONGEST_PATH: usize = 160;

#[derive(Clone)]
pub(crate) struct Field {
    pub line: u64,
    /// The way here from the top, such as `nodeGroups[0].maxSize`.
    pub path: String,
    pub value: Value,
}

/// A map's keys and values, in the order of the file.
pub(crate) type Entries = Vec<(Rc<str>, Field)>;

impl Field {
    /// A file's document. `if_empty` says what to write when there is none.
    pub fn parse(bytes: &[u8], if_empty: &str) -> Result<Self, Mistake> {
        check_size(bytes)?;
        let document = tree::parse(&decode(bytes)?, MAX_EXPANDED_BYTES)?;
        let empty = || Mistake::new(format!("the file is empty; {if_empty}"));
        document.map(Self::root).ok_or_else(empty)
    }

    pub fn root(Node { line, value }: Node) -> Self {
        Self {
            line,
            path: String::new(),
            value,
        }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        T::deserialize(self).map_err(|mistake| self.locate(mistake))
    }

    /// Reads a value, and refuses it with `fix` unless it is `allowed`.
    pub fn read_if<T: DeserializeOwned>(
        &self,
        allowed: impl FnOnce(&T) -> bool,
        fix: &str,
    ) -> Result<T, Mistake> {
        Some(self.read()?)
            .filter(allowed)
            .ok_or_else(|| self.mistake(fix))
    }

    /// Reads text that must pass `check`.
    pub fn text(&self, check: impl FnOnce(&str) -> Result<(), String>) -> Result<String, Mistake> {
        let text: String =
            self.read_if(|text: &String| !text.is_empty(), "is empty; fill it in")?;
        check(&text).map_err(|problem| self.mistake(problem))?;
        Ok(text)
    }

    /// The items of a list. Null is an empty list.
    pub fn items(&self) -> Result<Vec<Field>, Mistake> {
        let item = |(index, node): (usize, &Node)| Self {
            line: node.line,
            path: self.path_to(&format!("[{index}]")),
            value: node.value.clone(),
        };
        match &self.value {
            Value::List(items) => Ok(items.iter().enumerate().map(item).collect()),
            value if value.is_null() => Ok(Vec::new()),
            _ => Err(self.expected("a list, with `- ` before each item")),
        }
    }

    /// The entries of a map. Null is an empty map.
    pub fn entries(&self) -> Result<Entries, Mistake> {
        match &self.value {
            Value::Map(entries) => Ok(entries
                .iter()
                .map(|entry| {
                    (
                        entry.key.clone(),
                        self.child(&entry.key, entry.line, &entry.value),
                    )
                })
                .collect()),
            value if value.is_null() => Ok(Vec::new()),
            _ => Err(self.expected("a map of `key: value` pairs")),
        }
    }

    /// The entries of a map that may have only `known` keys. A key with no value is left out.
    pub fn known_entries(&self, known: &[&str]) -> Result<Entries, Mistake> {
        let mut entries = self.entries()?;
        if self.path.is_empty() {
            entries.retain(|(key, _)| !key.starts_with("x-"));
        }
        if let Some((key, field)) = entries.iter().find(|(key, _)| !known.contains(&&**key)) {
            let fix = match known {
                [] => "nothing can be set here, so remove it".to_owned(),
                _ if key.contains([':', '=']) => "write `key: value`, with the space".to_owned(),
                _ => suggest(key, known.iter().copied()),
            };
            return Err(field.mistake(format!("unknown key; {fix}")));
        }
        entries.retain(|(_, field)| !field.value.is_null());
        Ok(entries)
    }

    pub fn mistake(&self, problem: impl Into<String>) -> Mistake {
        self.locate(Mistake::new(problem))
    }

    pub fn locate(&self, mistake: Mistake) -> Mistake {
        mistake.at(self.line, &self.path)
    }

    /// Says that something else belongs here, without quoting what is here.
    pub fn expected(&self, what: &str) -> Mistake {
        let found = match &self.value {
            Value::List(_) => Unexpected::Seq,
            Value::Map(_) => Unexpected::Map,
            value if value.is_null() => Unexpected::Unit,
            Value::Scalar { .. } => return self.mistake(format!("write {what}")),
        };
        self.locate(Mistake::invalid_type(found, &what))
    }

    pub fn child(&self, key: &str, line: u64, value: &Value) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self {
            line,
            path: self.path_to(&format!("{dot}{}", key_excerpt(key))),
            value: value.clone(),
        }
    }

    fn path_to(&self, step: &str) -> String {
        if self.path.len() < LONGEST_PATH {
            [&self.path, step].concat()
        } else {
            [self.path.trim_end_matches('…'), "…"].concat()
        }
    }
}
