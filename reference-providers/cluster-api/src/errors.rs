//! What each failure of the API server means.

use scalewright::{Error, ErrorKind};

/// A failed read, or any other request that is harmless to repeat.
pub fn read_error(what: &str, error: &kube::Error) -> Error {
    map_error(what, error, ErrorKind::Unavailable)
}

/// A failed write. Unless the server refused it, it may have been stored.
pub fn write_error(what: &str, error: &kube::Error) -> Error {
    map_error(what, error, ErrorKind::OutcomeUnknown)
}

fn map_error(what: &str, error: &kube::Error, otherwise: ErrorKind) -> Error {
    let kube::Error::Api(status) = error else {
        return Error::new(otherwise, format!("{what}: {}", with_causes(error)));
    };
    let kind = match status.code {
        400 | 422 => ErrorKind::Invalid,
        401 | 403 => ErrorKind::Denied,
        404 => ErrorKind::NotFound,
        409 => ErrorKind::Unavailable,
        429 => ErrorKind::RateLimited,
        _ => otherwise,
    };
    Error::new(kind, format!("{what}: {}", status.message))
}

pub fn has_status(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

/// A message with its deepest cause, which is where the network's own reason is.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let message = error.to_string();
    let cause = std::iter::successors(error.source(), |error| (*error).source()).last();
    match cause.map(ToString::to_string) {
        Some(cause) if !message.contains(&cause) => format!("{message}: {cause}"),
        _ => message,
    }
}
