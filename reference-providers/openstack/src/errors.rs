//! What each of the cloud's refusals means.

use std::collections::BTreeMap;

use scalewright::{Error, ErrorKind, Scope, http::Rejection};

use crate::model::Problem;

/// Turns an answer that is not a success into the kit's error.
///
/// Only Nova's own word about a server says that it is gone:
///
/// ```
/// use openstack_provider::map_error;
/// use scalewright::{ErrorKind, http::Rejection};
///
/// let nova = r#"{"itemNotFound": {"code": 404, "message": "Instance 7 could not be found."}}"#;
/// assert_eq!(map_error(&Rejection::new(404, nova)).kind(), ErrorKind::NotFound);
/// let proxy = Rejection::new(404, "<h1>Not Found</h1>");
/// assert_eq!(map_error(&proxy).kind(), ErrorKind::Other);
/// ```
pub fn map_error(rejection: &Rejection) -> Error {
    // The one key is the fault's name, such as `forbidden`, `NeutronError` or `error`.
    let body = rejection.json::<BTreeMap<String, Problem>>();
    let Some((name, Problem { message })) = body.and_then(|mut body| body.pop_first()) else {
        return rejection.usual_error();
    };
    let text = format!("HTTP {}: {message}", rejection.status());
    match rejection.status() {
        404 if name == "itemNotFound" && message.starts_with("Instance ") => {
            Error::new(ErrorKind::NotFound, text)
        }
        // The last server of the page before has been purged, so the list must start again.
        400 if message.starts_with("marker ") => Error::new(ErrorKind::Unavailable, text),
        400 | 403 => launch_error(&text, rejection.usual_kind()),
        _ => Error::new(rejection.usual_kind(), text),
    }
}

/// Keystone answers 404 for an application credential that has been deleted.
pub fn map_sign_in_error(rejection: &Rejection) -> Error {
    match rejection.status() {
        404 => map_error(rejection).with_kind(ErrorKind::Denied),
        _ => map_error(rejection),
    }
}

/// Nova has no codes for these, and may say them when it refuses a server or later, in its fault.
// ANCHOR: launch-error
pub fn launch_error(message: &str, otherwise: ErrorKind) -> Error {
    use {ErrorKind::*, Scope::*};

    let says = |words| message.to_lowercase().contains(words);
    let error = |kind, scope| Error::new(kind, message).with_scope(scope);
    if says("no valid host") || says("availability zone is not available") {
        error(OutOfStock, Offering)
    } else if says("quota exceeded for instances") || says("number of ports exceeded") {
        error(QuotaExceeded, Account)
    } else if says("quota") || says("number of volumes allowed") {
        // A smaller flavor may still fit within the quota of cores or memory.
        error(QuotaExceeded, Type)
    } else if says("flavor's disk is too small")
        || says("flavor's memory is too small")
        || says("flavors with zero disk")
    {
        error(Invalid, Type)
    } else {
        Error::new(otherwise, message)
    }
}
// ANCHOR_END: launch-error

#[cfg(test)]
mod tests {
    use serde_json::json;
    use {ErrorKind::*, Scope::*};

    use super::*;

    #[test]
    fn each_refusal_has_its_kind_and_scope() {
        #[rustfmt::skip]
        let cases = [
            (403, "forbidden", "Quota exceeded for instances: Requested 1", QuotaExceeded, Some(Account)),
            (403, "forbidden", "Quota exceeded for cores: Requested 8", QuotaExceeded, Some(Type)),
            (403, "forbidden", "Only volume-backed servers are allowed for flavors with zero disk.", Invalid, Some(Type)),
            (403, "forbidden", "Policy doesn't allow os_compute_api:servers:create", Denied, None),
            (400, "badRequest", "The requested availability zone is not available", OutOfStock, Some(Offering)),
            (400, "badRequest", "Invalid key_name provided.", Invalid, None),
            (400, "badRequest", "marker [7] not found", Unavailable, None),
            (404, "itemNotFound", "The resource could not be found.", Other, None),
            (409, "conflictingRequest", "Instance 7 is locked", Refused, None),
            (500, "computeFault", "Unexpected API Error in the quota engine", OutcomeUnknown, None),
        ];
        for (status, name, message, kind, scope) in cases {
            let body = json!({name: {"code": status, "message": message}});
            let error = map_error(&Rejection::new(status, body.to_string()));
            assert_eq!((error.kind(), error.scope()), (kind, scope), "{message}");
        }
    }
}
