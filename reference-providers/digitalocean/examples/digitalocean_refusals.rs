//! Seven refusals with one status, and what the provider makes of each.

use digitalocean_provider::map_error;
use scalewright::{ErrorKind::*, http::Rejection};

fn main() {
    for (message, expected) in [
        ("Size is not available in this region.", OutOfStock),
        ("Region is not available", OutOfStock),
        ("This will exceed your droplet limit", QuotaExceeded),
        ("This will exceed your GPU limit", QuotaExceeded),
        ("Droplet already has a pending event.", Unavailable),
        ("It has a smaller disk than the image.", Invalid),
        ("You specified an invalid image.", Invalid),
    ] {
        let body = format!(r#"{{"id": "unprocessable_entity", "message": "{message}"}}"#);
        let error = map_error(&Rejection::new(422, body));
        let (code, class, scope) = (error.kind().code(), error.kind().class(), error.scope());
        println!("{message:38} {code:15} class {class:<3} scope {scope:?}");
        assert_eq!(error.kind(), expected);
    }
}
