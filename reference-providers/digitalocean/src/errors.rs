//! What each of the cloud's refusals means.

use scalewright::{Error, ErrorKind, http::Rejection};

use crate::model::ErrorBody;

/// Turns an answer that is not a success into the kit's error.
///
/// Only the cloud's own 404 says that a droplet is gone:
///
/// ```
/// use digitalocean_provider::map_error;
/// use scalewright::{ErrorKind, http::Rejection};
///
/// let cloud = Rejection::new(404, r#"{"id": "not_found", "message": "No such droplet."}"#);
/// assert_eq!(map_error(&cloud).kind(), ErrorKind::NotFound);
/// let proxy = Rejection::new(404, "<h1>Not Found</h1>");
/// assert_eq!(map_error(&proxy).kind(), ErrorKind::Other);
/// ```
// ANCHOR: map-error
pub fn map_error(rejection: &Rejection) -> Error {
    let Some(body) = rejection.json::<ErrorBody>() else {
        return rejection.usual_error();
    };
    let text = body.message.to_lowercase();
    let kind = match rejection.status() {
        404 if body.id == "not_found" => ErrorKind::NotFound,
        // These share a status and an ID with a mistyped image. Only the text tells them apart.
        422 if text.contains("will exceed your droplet limit") => ErrorKind::QuotaExceeded,
        422 if text.contains("size is not available") => ErrorKind::OutOfStock,
        422 if text.contains("region is not available") => ErrorKind::OutOfStock,
        422 if text.contains("pending event") => ErrorKind::Unavailable,
        _ => rejection.usual_kind(),
    };
    let message = format!("HTTP {}: {}", rejection.status(), body.message);
    let error = Error::new(kind, message);
    // The hourly limit sends only this header. The kit prefers `retry-after` when there is one.
    match rejection.time_until("ratelimit-reset") {
        Some(wait) if kind == ErrorKind::RateLimited => error.with_retry_after(wait),
        _ => error,
    }
}
// ANCHOR_END: map-error
