//! What the cloud's errors mean. A refused request has one shape, and failed work another.

use std::time::Duration;

use scalewright::{Error, ErrorKind, http::Rejection};

use crate::model::{Failures, Refusal};

/// The allowance refills each minute, and no header says when.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(10);

/// Turns a refused request into the kit's error, by its reason and never by its text.
///
/// ```
/// use gce_provider::map_error;
/// use scalewright::{ErrorKind, http::Rejection};
///
/// let kind = |status, body| map_error(&Rejection::new(status, body)).kind();
/// let gone = r#"{"error": {"message": "Not found", "errors": [{"reason": "notFound"}]}}"#;
/// assert_eq!(kind(404, gone), ErrorKind::NotFound);
/// // A proxy knows nothing about machines.
/// assert_eq!(kind(404, "<h1>Not Found</h1>"), ErrorKind::Other);
/// ```
// ANCHOR: map-error
pub fn map_error(rejection: &Rejection) -> Error {
    let Some(Refusal { error }) = rejection.json() else {
        return rejection.usual_error();
    };
    let reason = error.errors.first().map_or("", |first| &first.reason);
    let kind = match (rejection.status(), reason) {
        // Its message says "Quota exceeded" too, but it passes within a minute.
        (403, "rateLimitExceeded" | "userRateLimitExceeded") => ErrorKind::RateLimited,
        (403, "quotaExceeded") => ErrorKind::QuotaExceeded,
        (400, "resourceNotReady") => ErrorKind::Unavailable,
        (404, "notFound") => ErrorKind::NotFound,
        _ => rejection.usual_kind(),
    };
    let message = format!("HTTP {} {reason}: {}", rejection.status(), error.message);
    match kind {
        ErrorKind::RateLimited => Error::new(kind, message).with_retry_after(RATE_LIMIT_PAUSE),
        _ => Error::new(kind, message),
    }
}
// ANCHOR_END: map-error

// ANCHOR: codes
/// The kind of an error code, from an operation or from a member's last attempt.
fn kind_of(code: &str) -> ErrorKind {
    match code {
        _ if code.contains("RESOURCE_POOL_EXHAUSTED") => ErrorKind::OutOfStock,
        "INSUFFICIENT_CAPACITY" => ErrorKind::OutOfStock,
        _ if code.contains("QUOTA") => ErrorKind::QuotaExceeded,
        _ if code.contains("PERMISSIONS_ERROR") => ErrorKind::Denied,
        "RESOURCE_ALREADY_EXISTS" => ErrorKind::Refused,
        "INTERNAL_ERROR" => ErrorKind::Unavailable,
        // IP_SPACE_EXHAUSTED among them: it is the network's limit, and no lack of machines.
        _ => ErrorKind::Other,
    }
}
// ANCHOR_END: codes

/// The failure that says most, if there is one.
pub fn failure(failures: &Failures) -> Option<Error> {
    let errors = failures.errors.iter().map(|failure| {
        let message = format!("{}: {}", failure.code, failure.message);
        Error::new(kind_of(&failure.code), message)
    });
    errors.min_by_key(|error| error.kind().class())
}

/// For any failure after the cloud has taken an order. Even a 403 then leaves the outcome open.
pub fn outcome_unknown(error: Error) -> Error {
    error.with_kind(ErrorKind::OutcomeUnknown)
}
