//! What each refusal means.

use axum::http::StatusCode;
use gce_provider::map_error;
use scalewright::{ErrorKind, Scope, http::Rejection};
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

#[test]
fn a_refusal_reaches_as_far_as_its_cause() {
    let scope = |status, reason: &str, message: &str| {
        let body = json!({"error": {"message": message, "errors": [{"reason": reason}]}});
        map_error(&Rejection::new(status, body.to_string())).scope()
    };
    for (quota, expected) in [
        ("CPUS_ALL_REGIONS", Some(Scope::Account)),
        ("CPUS", Some(Scope::Region)),
        ("IN_USE_ADDRESSES", Some(Scope::Region)),
        ("SSD_TOTAL_GB", Some(Scope::Region)),
        ("N2_CPUS", Some(Scope::Type)),
        ("CPUS_PER_VM_FAMILY", Some(Scope::Type)),
        ("NVIDIA_L4_GPUS", Some(Scope::Type)),
        ("GPUS_ALL_REGIONS", Some(Scope::Type)),
        ("PREEMPTIBLE_CPUS", Some(Scope::Offering)),
        ("SOMETHING_NEW", None),
    ] {
        let message = format!("Quota '{quota}' exceeded. Limit: 8.0 in region us-east1.");
        assert_eq!(scope(403, "quotaExceeded", &message), expected, "{quota}");
    }
    for (message, expected) in [
        (
            "[pd-standard, n4-standard-2] features are not compatible",
            Some(Scope::Type),
        ),
        (
            "Accelerator type 'a' does not exist in zone 'b'.",
            Some(Scope::Offering),
        ),
        // The template sets the disk, so no other type would do better.
        (
            "Requested disk size cannot be smaller than the image size",
            None,
        ),
    ] {
        assert_eq!(scope(400, "invalid", message), expected, "{message}");
    }
}
