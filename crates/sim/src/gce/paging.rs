//! Paging by opaque token, with `filter` and `orderBy`.

use serde_json::{Value, json};

use super::filter::Filter;
use super::switches::EMPTY_PAGES;
use super::{errors, ok};
use crate::faults;
use crate::http::Reply;
use crate::world::{Call, Context, Refusal};

const MOST_PER_PAGE: usize = 500;

pub struct Page {
    pub items: Vec<Value>,
    pub next: Option<String>,
}

/// Each entry is a name, an ID that grows with time, and the item. Only a page's worth is rendered.
pub fn page<T>(
    context: &mut Context,
    call: &Call,
    entries: impl Iterator<Item = (String, u64, T)>,
    render: impl Fn(&T) -> Value,
) -> Result<Page, Reply> {
    let filter = filter(call)?;
    let newest_first = newest_first(call)?;
    let size = size(context, call)?;
    let (number, after) = match call.request.param("pageToken") {
        Some(token) => {
            decode(token).ok_or_else(|| errors::invalid("Invalid value for field 'pageToken'."))?
        }
        None => (1, String::new()),
    };
    if context.fails_page(call, number as usize) {
        return Err(errors::refuse(Refusal::Internal));
    }
    if number % 2 == 1 && context.switches.take_flag(EMPTY_PAGES) {
        return Ok(Page {
            items: Vec::new(),
            next: Some(encode(number, &after)),
        });
    }

    let sort_key = |name, id: u64| {
        if newest_first {
            format!("{:020} {name}", u64::MAX - id)
        } else {
            name
        }
    };
    let entries = entries.map(|(name, id, item)| (sort_key(name, id), item));
    let mut entries: Vec<_> = entries.filter(|(key, _)| *key > after).collect();
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut matching = entries
        .iter()
        .map(|(key, item)| (key, render(item)))
        .filter(|(_, item)| filter.matches(item));
    let (keys, items): (Vec<_>, Vec<_>) = matching.by_ref().take(size).unzip();
    let next = matching
        .next()
        .and(keys.last())
        .map(|last| encode(number, last));
    Ok(Page { items, next })
}

impl Page {
    pub fn into_list(self, kind: &str) -> Reply {
        self.into_reply(json!({ "kind": kind }), "items")
    }

    pub fn into_reply(self, mut body: Value, key: &str) -> Reply {
        body[key] = Value::Array(self.items);
        with_token(body, self.next)
    }
}

pub fn with_token(mut body: Value, next: Option<String>) -> Reply {
    if let Some(next) = next {
        body["nextPageToken"] = json!(next);
    }
    ok(body)
}

pub fn filter(call: &Call) -> Result<Filter, Reply> {
    let text = call.request.param("filter").unwrap_or_default();
    Filter::parse(text).map_err(|why| {
        errors::invalid(format!("Invalid value for field 'filter': '{text}'. {why}"))
    })
}

fn newest_first(call: &Call) -> Result<bool, Reply> {
    match call.request.param("orderBy") {
        None => Ok(false),
        Some(_) if call.request.param("filter").is_some() => Err(errors::invalid(
            "Specifying both a list filter and sort order is not supported.",
        )),
        Some("name") => Ok(false),
        Some("creationTimestamp desc") => Ok(true),
        Some(other) => Err(errors::invalid(format!(
            "Invalid value for field 'orderBy': '{other}'."
        ))),
    }
}

fn size(context: &mut Context, call: &Call) -> Result<usize, Reply> {
    let asked = match call.request.param("maxResults").map(str::parse) {
        None | Some(Ok(0)) => MOST_PER_PAGE,
        Some(Ok(size @ ..=MOST_PER_PAGE)) => size,
        Some(_) => {
            return Err(errors::invalid(
                "Invalid value for field 'maxResults'. It must be from 0 to 500.",
            ));
        }
    };
    Ok(asked.min(
        context
            .switches
            .take_count(faults::PAGE_SIZE)
            .unwrap_or(asked),
    ))
}

/// A token holds the next page's number and the last key sent. It ends with characters that a
/// client must escape, as real ones can.
fn encode(this_page: u32, after: &str) -> String {
    let plain = format!("{} {after}", this_page.saturating_add(1));
    plain
        .bytes()
        .map(|byte| format!("{byte:02x}"))
        .chain(["+=".to_owned()])
        .collect()
}

fn decode(token: &str) -> Option<(u32, String)> {
    let pairs = token.strip_suffix("+=")?.as_bytes().chunks(2);
    let bytes = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok());
    let plain = String::from_utf8(bytes.collect::<Option<_>>()?).ok()?;
    let (number, after) = plain.split_once(' ')?;
    Some((number.parse().ok()?, after.to_owned()))
}
