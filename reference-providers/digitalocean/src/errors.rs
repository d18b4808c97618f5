//! What each of the cloud's refusals means.

use scalewright::{Error, ErrorKind, Scope, http::Rejection};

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
    use {ErrorKind::*, Scope::*};

    let Some(body) = rejection.json::<ErrorBody>() else {
        return rejection.usual_error();
    };
    let says = |words| body.message.to_lowercase().contains(words);
    let message = format!("HTTP {}: {}", rejection.status(), body.message);
    let error = |kind| Error::new(kind, &message);
    match rejection.status() {
        404 if body.id == "not_found" => error(NotFound),
        // These share a status and an ID with a mistyped image. Only the text tells them apart.
        422 if says("exceed your droplet limit") => error(QuotaExceeded).with_scope(Account),
        422 if says("exceed your gpu limit") => error(QuotaExceeded).with_scope(Type),
        422 if says("size is not available") => error(OutOfStock).with_scope(Offering),
        422 if says("region is not available") => error(OutOfStock).with_scope(Region),
        422 if says("smaller disk than the image") => error(Invalid).with_scope(Type),
        // Such as an image or a network that is in another region.
        422 if says("region") => error(Invalid).with_scope(Region),
        422 if says("pending event") => error(Unavailable),
        // The hourly limit sends only this header. The kit prefers `retry-after` when there is one.
        429 => match rejection.time_until("ratelimit-reset") {
            Some(wait) => error(RateLimited).with_retry_after(wait),
            None => error(RateLimited),
        },
        _ => error(rejection.usual_kind()),
    }
}
// ANCHOR_END: map-error
