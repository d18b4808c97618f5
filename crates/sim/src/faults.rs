//! The switches that mean the same on both clouds.

use std::time::Duration;

use serde_json::Value;

use crate::Effect::{Fault, Quirk, Refusal};
use crate::switch::Switchboard;
use crate::switch::Takes::{Count, Nothing, OneOf, Seconds, Text};
use crate::{Cloud, Error, Switch};

/// Declares each switch as a constant, and all of them as `SWITCHES`, so that none goes unlisted.
macro_rules! switches {
    ($($constant:ident = $switch:expr;)*) => {
        $(pub(crate) const $constant: &Switch = &$switch;)*
        pub(crate) const SWITCHES: &[&Switch] = &[$($constant),*];
    };
}
pub(crate) use switches;

switches! {
    SLOW = Switch::new("slow", Quirk, Seconds(0.2),
        "Acts on a request at once, and holds the reply this long.").by_route();
    LOST_REPLY = Switch::new("lost-reply", Fault, Nothing,
        "Carries out a write, then closes the connection without a reply. \
         Given a route, it does so to reads too.").by_route();
    ERROR_AFTER_COMMIT = Switch::new("error-after-commit", Fault, Nothing,
        "Carries out a write, then answers 500.").by_route();
    THROTTLE = Switch::new("throttle", Fault, Seconds(1.0),
        "Refuses as rate limited: 429 with this `retry-after` on DigitalOcean, \
         403 `rateLimitExceeded` with no such header on Compute Engine.").by_route();
    SERVER_ERROR = Switch::new("server-error", Fault, Nothing,
        "Answers 500 and does nothing.").by_route();
    HTML_ERROR = Switch::new("html-error", Fault, Nothing,
        "Answers 502 with a body that is not JSON.").by_route();
    OUTAGE = Switch::new("outage", Fault, OneOf(&["unavailable", "hang-up"]),
        "Answers every request with 503, or closes its connection.");
    REVOKED_TOKEN = Switch::new("revoked-token", Fault, Nothing,
        "Answers 401 to every token.").by_route();
    FORBIDDEN = Switch::new("forbidden", Fault, Nothing,
        "Answers 403 `forbidden`.").by_route();
    FAILED_PAGE = Switch::new("failed-page", Fault, Count { sample: 2, least: 1 },
        "Answers 500 for this page of a list. `page-size` makes a short list reach it.").by_route();
    FAILED_DELETE = Switch::new("failed-delete", Fault, Nothing,
        "Answers 500 to a delete, and keeps the machine.");
    SOLD_OUT = Switch::new("sold-out", Refusal, Text("*"),
        "Has no stock of `*` (anything), a type, a zone or region, `spot` on Compute Engine, or a mix such as \
         `TYPE@ZONE`. Commas separate several.");
    QUOTA = Switch::new("quota", Refusal, Count { sample: 0, least: 0 },
        "Limits the account to this many machines, foreign ones included. Normally 10,000.");
    NEVER_BOOTS = Switch::new("never-boots", Refusal, Nothing,
        "Leaves a new machine starting for ever, with no error.");
    BOOT_TIME = Switch::new("boot-time", Quirk, Seconds(3.0),
        "Takes this long to start a machine. Normally 1 second.");
    STALE_LIST = Switch::new("stale-list", Quirk, Seconds(2.0),
        "Leaves a new machine out of lists for this long.");
    STALE_GET = Switch::new("stale-get", Quirk, Seconds(2.0),
        "Answers 404 for a new machine for this long.");
    DELETE_TIME = Switch::new("delete-time", Quirk, Seconds(2.0),
        "Keeps a deleted machine listed for this long. Normally 0 on DigitalOcean \
         and half a second on Compute Engine.");
    PAGE_SIZE = Switch::new("page-size", Quirk, Count { sample: 3, least: 1 },
        "Puts at most this many items on a page, whatever was asked for.");
    UNKNOWN_FIELDS = Switch::new("unknown-fields", Quirk, Nothing,
        "Adds a field that no schema has to every reply and resource.");
}

const USUAL_QUOTA: u64 = 10_000;

pub(crate) fn boot_time(switches: &mut Switchboard) -> Duration {
    switches
        .take_seconds(BOOT_TIME)
        .unwrap_or(Duration::from_secs(1))
}

pub(crate) fn quota(switches: &Switchboard) -> u64 {
    switches
        .peek(QUOTA)
        .and_then(Value::as_u64)
        .unwrap_or(USUAL_QUOTA)
}

/// The limit, if an account of this many machines would exceed it.
pub(crate) fn exceeded_quota(switches: &mut Switchboard, machines: usize) -> Option<u64> {
    let limit = quota(switches);
    (machines as u64 > limit).then(|| {
        switches.take(QUOTA);
        limit
    })
}

/// Refuses a value of `sold-out` with a part that could never match, such as a mistyped type.
pub(crate) fn check_sold_out(cloud: Cloud, value: &Value) -> Result<(), Error> {
    let parts = value.as_str().unwrap_or_default().split([',', '@']);
    let is_unknown = |part: &&str| *part != "*" && !cloud.has_offering_with(part);
    match parts.map(str::trim).find(is_unknown) {
        Some(part) => Err(Error(format!(
            "{cloud} has no type, zone or region `{part}` to be sold out"
        ))),
        None => Ok(()),
    }
}

/// Whether a value of `sold-out` covers an offering with these traits: its type, its zone and so on.
pub(crate) fn is_sold_out(value: &Value, traits: &[&str]) -> bool {
    let covers = |entry: &str| {
        entry
            .split('@')
            .map(str::trim)
            .all(|part| part == "*" || traits.contains(&part))
    };
    value
        .as_str()
        .is_some_and(|entries| entries.split(',').any(covers))
}

pub(crate) fn add_unknown_fields(value: &mut Value, is_root: bool) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| add_unknown_fields(item, false)),
        Value::Object(fields) => {
            // Labels are the user's own map: a new key there would be a new label.
            for (_, field) in fields.iter_mut().filter(|(key, _)| *key != "labels") {
                add_unknown_fields(field, false);
            }
            if is_root
                || ["id", "slug", "name"]
                    .iter()
                    .any(|key| fields.contains_key(*key))
            {
                fields.insert(
                    "addedLater".into(),
                    serde_json::json!({ "by": ["the vendor"] }),
                );
            }
        }
        _ => {}
    }
}
