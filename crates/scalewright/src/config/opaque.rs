//! A provider's own blocks, when they do not come from the file alone.

use std::{collections::BTreeMap, fmt::Write, path::Path, rc::Rc};

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::keys;
use crate::yaml::{
    ConfigError, MAX_FILE_BYTES, decode,
    error::Mistake,
    field::Field,
    file,
    tree::{self, Entry, Node, Value},
};

/// A block in the provider's type, and a text that is the same for all ways to write it.
pub(crate) struct Opaque<T> {
    pub value: T,
    pub canonical: String,
}

/// A NodeClass's `parameters`.
pub(crate) struct Parameters<P> {
    pub value: P,
    /// As in [`Opaque`], and with the key `join`.
    pub canonical: String,
    pub written: Json,
    /// The name of one of the file's `joins`.
    pub join: Option<String>,
}

/// The key `join` is the kit's only if the file `has_joins`. An error is the key at fault, and the
/// problem.
pub(crate) fn parameters<P: DeserializeOwned>(
    json: &str,
    has_joins: bool,
) -> Result<Parameters<P>, String> {
    let read = || {
        file::check_size(json.as_bytes())?;
        // A tenant may have written it, so it gets less room than the operator's file.
        let text = escape_unprintable(&decode(json.as_bytes())?);
        let root = tree::parse(&text, MAX_FILE_BYTES)?;
        let mut field = Field::root(root.unwrap_or(Node {
            line: 1,
            value: Value::Map(Rc::default()),
        }));
        "parameters".clone_into(&mut field.path);
        let (mut canonical, mut entries) = (String::new(), field.entries()?);
        write_canonical(&field.value, &mut canonical);
        let join = entries
            .extract_if(.., |(key, _)| has_joins && &**key == "join")
            .next();
        let join = join
            .map(|(_, name)| name.read::<Option<String>>())
            .transpose()?;
        let entry = |(key, Field { line, value, .. })| Entry { line, key, value };
        field.value = Value::Map(entries.into_iter().map(entry).collect());
        Ok(Parameters {
            value: field.read()?,
            canonical,
            written: as_written(Some(&field.value)),
            join: join.flatten(),
        })
    };
    read().map_err(|mistake: Mistake| {
        let ConfigError { key, problem, .. } = mistake.in_file(Path::new(""));
        let key = if key.is_empty() { "parameters" } else { &key };
        format!("{key}: {problem}")
    })
}

/// JSON is YAML, but for these characters, which YAML takes only as escapes.
fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Reads a file's top-level `provider` block, with some of its keys set from elsewhere.
pub(crate) fn settings<S: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
    overrides: &BTreeMap<String, String>,
) -> Result<Opaque<S>, ConfigError> {
    let read = || {
        let root = Field::parse(bytes, super::IF_EMPTY)?;
        let top = root.block(&keys::TOP_LEVEL)?;
        let written = top.optional("provider", Field::entries)?;
        let line = top.get("provider").map_or(root.line, |block| block.line);
        let kept = written
            .into_iter()
            .flatten()
            .filter(|(key, _)| !overrides.contains_key(&**key))
            .map(|(key, Field { line, value, .. })| Entry { line, key, value });
        let set = overrides.iter().map(|(key, text)| Entry {
            line,
            key: Rc::from(key.as_str()),
            value: Value::Scalar {
                text: Rc::from(text.as_str()),
                plain: true,
            },
        });
        opaque(&Field {
            line,
            path: "provider".to_owned(),
            value: Value::Map(kept.chain(set).collect()),
        })
    };
    read().map_err(|mistake: Mistake| mistake.in_file(path))
}

/// For a join template. Text such as `1.10` stays as it is, and an absent block is an empty map.
pub(super) fn as_written(block: Option<&Value>) -> Json {
    let Some(value) = block else {
        return Json::Object(serde_json::Map::new());
    };
    match value {
        _ if value.is_null() => Json::Null,
        Value::List(items) => items.iter().map(|it| as_written(Some(&it.value))).collect(),
        Value::Map(entries) => {
            let entry = |it: &Entry| (it.key.to_string(), as_written(Some(&it.value)));
            entries.iter().map(entry).collect()
        }
        Value::Scalar { text, plain } => {
            let number = text
                .parse::<i64>()
                .ok()
                .filter(|it| it.to_string() == **text);
            let typed = number
                .map(Json::from)
                .or_else(|| text.parse().ok().map(Json::Bool));
            typed
                .filter(|_| *plain)
                .unwrap_or_else(|| Json::from(&**text))
        }
    }
}

fn opaque<T: DeserializeOwned>(field: &Field) -> Result<Opaque<T>, Mistake> {
    let mut canonical = String::new();
    write_canonical(&field.value, &mut canonical);
    Ok(Opaque {
        value: field.read()?,
        canonical,
    })
}

/// Machines carry a digest of this, so any change to it would replace them all as drifted.
fn write_canonical(value: &Value, out: &mut String) {
    let text = |text: &str, out: &mut String| {
        // Writing to a string cannot fail.
        let _ = write!(out, "{}:{text}", text.len());
    };
    match value {
        _ if value.is_null() => out.push('~'),
        Value::Scalar { text: scalar, .. } => text(scalar, out),
        Value::List(items) => {
            out.push('[');
            for item in items.iter() {
                write_canonical(&item.value, out);
            }
            out.push(']');
        }
        Value::Map(entries) => {
            let mut set = Vec::from_iter(entries.iter().filter(|entry| !entry.value.is_null()));
            set.sort_by_key(|entry| &entry.key);
            out.push('{');
            for entry in set {
                text(&entry.key, out);
                write_canonical(&entry.value, out);
            }
            out.push('}');
        }
    }
}
