//! What each refusal means.

use axum::http::StatusCode;
use gce_provider::map_error;
use scalewright::{ErrorKind, http::Rejection};
use serde_json::json;

/// The kit's client sends a repeatable request three times before the provider hears of a failure.
pub const EVERY_ATTEMPT: usize = 3;
pub const FAILURES: [(StatusCode, &str); 2] = [
    (StatusCode::INTERNAL_SERVER_ERROR, "backendError"),
    (StatusCode::FORBIDDEN, "forbidden"),
];

/// Put your cloud's answers here. Keep the rows for 401, 403 and 5xx.
#[test]
fn each_refusal_has_its_kind() {
    use ErrorKind::*;
    for (status, reason, kind) in [
        (400, "invalid", Invalid),
        (400, "resourceNotReady", Unavailable),
        (401, "authError", Denied),
        (403, "forbidden", Denied),
        (403, "quotaExceeded", QuotaExceeded),
        (403, "rateLimitExceeded", RateLimited),
        (403, "userRateLimitExceeded", RateLimited),
        (404, "notFound", NotFound),
        (404, "somethingElse", Other),
        (409, "alreadyExists", Refused),
        (429, "rateLimitExceeded", RateLimited),
        // The cloud may have done the work before it failed.
        (500, "backendError", OutcomeUnknown),
        (503, "backendError", OutcomeUnknown),
    ] {
        let body = json!({"error": {"message": "No.", "errors": [{"reason": reason}]}});
        let error = map_error(&Rejection::new(status, body.to_string()));
        assert_eq!(error.kind(), kind, "{status} {reason}");
    }
    for (status, kind) in [(403, Denied), (404, Other), (502, OutcomeUnknown)] {
        let error = map_error(&Rejection::new(status, "<h1>A proxy's page</h1>"));
        assert_eq!(error.kind(), kind, "a proxy's {status}");
    }
}
