//! What the cloud's errors mean. A refused request has one shape, and failed work another.

use std::time::Duration;

use scalewright::{Error, ErrorKind, Scope, http::Rejection};

use crate::model::{Failures, Refusal};

/// The allowance refills each minute, and no header says when.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(10);

/// Turns a refused request into the kit's error. Its reason decides the kind, and never its text.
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
        _ => scoped(kind, message),
    }
}

/// The kind of an error code, from an operation or from a member's last attempt.
fn kind_of(code: &str) -> ErrorKind {
    match code {
        _ if code.contains("RESOURCE_POOL_EXHAUSTED") => ErrorKind::OutOfStock,
        "INSUFFICIENT_CAPACITY" => ErrorKind::OutOfStock,
        _ if code.contains("QUOTA") => ErrorKind::QuotaExceeded,
        _ if code.contains("PERMISSIONS_ERROR") => ErrorKind::Denied,
        "RESOURCE_ALREADY_EXISTS" => ErrorKind::Refused,
        "UNSUPPORTED_OPERATION" => ErrorKind::Invalid,
        "INTERNAL_ERROR" => ErrorKind::Unavailable,
        // IP_SPACE_EXHAUSTED among them: it is the network's limit, and no lack of machines.
        _ => ErrorKind::Other,
    }
}

/// Only the text says how far a refusal reaches. If it changes, the kit falls back on its guess.
fn scoped(kind: ErrorKind, message: String) -> Error {
    let scope = match kind {
        ErrorKind::QuotaExceeded => (message.split_once("Quota '"))
            .and_then(|(_, rest)| rest.split_once('\''))
            .and_then(|(quota, _)| scope_of_quota(quota)),
        ErrorKind::Invalid => scope_of_misfit(&message),
        _ => None,
    };
    let error = Error::new(kind, message);
    match scope {
        Some(scope) => error.with_scope(scope),
        None => error,
    }
}

fn scope_of_quota(quota: &str) -> Option<Scope> {
    Some(match quota {
        "CPUS_ALL_REGIONS" => Scope::Account,
        "CPUS" | "INSTANCES" | "IN_USE_ADDRESSES" => Scope::Region,
        "DISKS_TOTAL_GB" | "SSD_TOTAL_GB" => Scope::Region,
        // The same type on demand counts against another quota.
        _ if quota.starts_with("PREEMPTIBLE_") => Scope::Offering,
        // One family's, such as N2_CPUS or CPUS_PER_VM_FAMILY, or one for GPUs.
        _ if quota.contains("CPUS") || quota.contains("GPUS") => Scope::Type,
        _ => return None,
    })
}

/// For an instance template that suits other types or zones, but not this one.
fn scope_of_misfit(message: &str) -> Option<Scope> {
    if message.contains("not compatible") {
        Some(Scope::Type)
    } else {
        (message.contains("does not exist in zone")).then_some(Scope::Offering)
    }
}

/// The failure that says most, if there is one.
pub fn failure(failures: &Failures) -> Option<Error> {
    let errors = failures.errors.iter().map(|failure| {
        let message = format!("{}: {}", failure.code, failure.message);
        scoped(kind_of(&failure.code), message)
    });
    errors.min_by_key(|error| error.kind().class())
}

/// For any failure after the cloud has taken an order. Even a 403 then leaves the outcome open.
pub fn outcome_unknown(error: Error) -> Error {
    error.with_kind(ErrorKind::OutcomeUnknown)
}
