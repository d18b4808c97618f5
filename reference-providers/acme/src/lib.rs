//! The provider that the book's tutorial builds, for an imaginary cloud called Acme.
//!
//! Only Acme's own 404 says that a machine is gone:
//!
//! ```
//! use acme_provider::api::map_error;
//! use scalewright::{ErrorKind, http::Rejection};
//!
//! let acme = Rejection::new(404, r#"{"id": "not_found", "message": "No such droplet."}"#);
//! assert_eq!(map_error(&acme).kind(), ErrorKind::NotFound);
//! let proxy = Rejection::new(404, "<h1>Not Found</h1>");
//! assert_eq!(map_error(&proxy).kind(), ErrorKind::Other);
//! ```

// ANCHOR: api
pub mod api;
// ANCHOR_END: api
// ANCHOR: machines
mod machines;

pub use machines::Acme;
// ANCHOR_END: machines
