//! Offset paging over live data: a change between two requests shifts the items.

use serde_json::{Map, Value, json};

use super::errors;
use super::switches::LAST_PAGE;
use crate::faults;
use crate::http::{Answer, Reply};
use crate::world::{Call, Context, Refusal};

const USUAL_PER_PAGE: usize = 20;
const MOST_PER_PAGE: usize = 200;

pub fn page<T>(
    context: &mut Context,
    call: &Call,
    key: &str,
    items: &[T],
    render: impl Fn(&T, &Context) -> Value,
) -> Answer {
    let page = number(call, "page")?.unwrap_or(1);
    let most = context
        .switches
        .take_count(faults::PAGE_SIZE)
        .unwrap_or(MOST_PER_PAGE)
        .min(MOST_PER_PAGE);
    let per_page = number(call, "per_page")?
        .unwrap_or(USUAL_PER_PAGE)
        .min(most);
    if context.fails_page(call, page) {
        return Err(errors::refuse(Refusal::Internal));
    }
    let shown = items
        .iter()
        .skip((page - 1).saturating_mul(per_page))
        .take(per_page);
    let mut body = json!({ "meta": { "total": items.len() } });
    body[key] = shown.map(|item| render(item, context)).collect();

    let last = items.len().div_ceil(per_page);
    let mut pages = Map::new();
    if page > 1 {
        pages.insert("first".into(), link(call, 1, per_page));
        pages.insert("prev".into(), link(call, page - 1, per_page));
    }
    if page < last {
        pages.insert("next".into(), link(call, page + 1, per_page));
        pages.insert("last".into(), link(call, last, per_page));
    }
    match context
        .switches
        .take_if(LAST_PAGE, |_| page >= last)
        .as_ref()
        .and_then(Value::as_str)
    {
        Some("no-links") => {}
        Some("empty-pages") => body["links"] = json!({ "pages": {} }),
        None if !pages.is_empty() => body["links"] = json!({ "pages": pages }),
        _ => body["links"] = json!({}),
    }
    Ok(Reply::json(200, body))
}

/// Links lead back to the simulator, so that a client that follows them never reaches the real cloud.
pub fn origin(call: &Call) -> String {
    format!(
        "http://{}",
        call.request.header("host").unwrap_or("localhost")
    )
}

fn link(call: &Call, page: usize, per_page: usize) -> Value {
    let mut query = call.request.query.clone();
    query.insert("page".into(), page.to_string());
    query.insert("per_page".into(), per_page.to_string());
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(query)
        .finish();
    json!(format!("{}{}?{query}", origin(call), call.request.path))
}

fn number(call: &Call, name: &str) -> Result<Option<usize>, Reply> {
    let invalid = || {
        errors::error(
            400,
            "bad_request",
            &format!("{name} must be a whole number from 1"),
        )
    };
    let parse = |text: &str| {
        text.parse()
            .ok()
            .filter(|number| *number > 0)
            .ok_or_else(invalid)
    };
    call.request.param(name).map(parse).transpose()
}
