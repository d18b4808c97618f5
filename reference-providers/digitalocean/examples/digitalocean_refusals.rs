//! Five refusals with one status, and what the provider makes of each.

// ANCHOR: program
use digitalocean_provider::map_error;
use scalewright::{ErrorKind, http::Rejection};

fn main() {
    for (message, expected) in [
        (
            "Size is not available in this region.",
            ErrorKind::OutOfStock,
        ),
        ("Region is not available", ErrorKind::OutOfStock),
        (
            "This will exceed your droplet limit",
            ErrorKind::QuotaExceeded,
        ),
        (
            "Droplet already has a pending event.",
            ErrorKind::Unavailable,
        ),
        ("You specified an invalid image.", ErrorKind::Invalid),
    ] {
        let body = format!(r#"{{"id": "unprocessable_entity", "message": "{message}"}}"#);
        let kind = map_error(&Rejection::new(422, body)).kind();
        let (code, class, retried) = (kind.code(), kind.class(), kind.is_retried());
        println!("{message:38} {code:15} class {class:<3} retried: {retried}");
        assert_eq!(kind, expected);
    }
}
// ANCHOR_END: program
