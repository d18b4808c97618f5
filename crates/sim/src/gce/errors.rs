//! The two shapes of error: a refused request, and a failure inside an operation or `lastAttempt`.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::catalog;
use crate::http::Reply;
use crate::world::{Call, Refusal};

pub fn error(status: u16, reason: &str, message: &str) -> Reply {
    let domain = if reason == "rateLimitExceeded" {
        "usageLimits"
    } else {
        "global"
    };
    let errors = [json!({ "message": message, "domain": domain, "reason": reason })];
    Reply::json(
        status,
        json!({ "error": { "code": status, "message": message, "errors": errors } }),
    )
}

pub fn invalid(message: impl AsRef<str>) -> Reply {
    error(400, "invalid", message.as_ref())
}

pub fn not_found(call: &Call) -> Reply {
    missing(call.request.path.trim_start_matches("/compute/v1/"))
}

pub fn missing(resource: &str) -> Reply {
    error(
        404,
        "notFound",
        &format!("The resource '{resource}' was not found"),
    )
}

pub fn already_exists(zone: &str, name: &str) -> Reply {
    let message =
        format!("The resource 'projects/demo/zones/{zone}/instances/{name}' already exists");
    error(409, "alreadyExists", &message)
}

pub fn refuse(refusal: Refusal) -> Reply {
    match refusal {
        Refusal::NoSuchRoute => error(
            404,
            "notFound",
            "The simulator does not serve this method and path.",
        ),
        Refusal::Unauthorized => error(
            401,
            "authError",
            "Request had invalid authentication credentials.",
        ),
        Refusal::Forbidden => error(403, "forbidden", "A required permission is missing."),
        // It reads like a quota failure on purpose: only the reason tells the two apart.
        Refusal::Throttled(_) => error(
            403,
            "rateLimitExceeded",
            "Quota exceeded for quota metric 'Queries' and limit 'Queries per minute'.",
        ),
        Refusal::Internal => error(500, "backendError", "Internal error. Please try again."),
        Refusal::Unavailable => error(503, "backendError", "The service is currently unavailable."),
    }
}

pub fn parse_body<T: DeserializeOwned>(call: &Call) -> Result<T, Reply> {
    serde_json::from_slice(&call.request.body).map_err(|cause| {
        error(
            400,
            "parseError",
            &format!("Invalid JSON payload received. {cause}"),
        )
    })
}

#[derive(Clone)]
pub struct Failure {
    pub code: String,
    pub message: String,
    pub http_status: u16,
    details: Vec<Value>,
}

impl Failure {
    pub fn other(code: &str) -> Self {
        Self {
            code: code.into(),
            message: format!("The request failed with {code}."),
            http_status: 503,
            details: Vec::new(),
        }
    }

    pub fn sold_out(zone: &str, machine_type: &str) -> Self {
        let info = json!({
            "reason": "resource_availability",
            "domain": "compute.googleapis.com",
            "metadatas": { "zone": zone, "vmType": machine_type },
        });
        Self {
            message: format!(
                "The zone 'projects/demo/zones/{zone}' does not have enough resources available to fulfill the request."
            ),
            details: vec![json!({ "errorInfo": info })],
            ..Self::other("ZONE_RESOURCE_POOL_EXHAUSTED")
        }
    }

    pub fn quota(quota: &str, zone: &str, limit: u64) -> Self {
        let (place, per) = if quota.ends_with("_ALL_REGIONS") {
            ("globally".to_owned(), "project")
        } else {
            (
                format!("in region {}", catalog::region_of(zone)),
                "project-region",
            )
        };
        let info = json!({
            "metricName": format!("compute.googleapis.com/{}", quota.to_lowercase()),
            "limitName": format!("{}-per-{per}", quota.replace('_', "-")),
            "limit": limit,
        });
        Self {
            code: "QUOTA_EXCEEDED".into(),
            message: format!("Quota '{quota}' exceeded. Limit: {limit}.0 {place}."),
            http_status: 403,
            details: vec![json!({ "quotaInfo": info })],
        }
    }

    pub fn json(&self) -> Value {
        json!({ "errors": [{ "code": self.code, "message": self.message, "errorDetails": self.details }] })
    }
}
