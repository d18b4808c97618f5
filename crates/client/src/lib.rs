//! What the checker and the lab share, as callers of a provider. It never uses the kit, so it
//! repeats none of the kit's mistakes.

mod class;
mod connection;
mod error;
mod escapes;
pub mod quantity;
mod secrets;
mod stop;
pub mod template;
pub mod text;

pub use class::{Parameters, validate_secret_key};
pub use connection::{CloudConfig, ConnectError, Peer, Target, Tls, handshake, is_loopback};
pub use error::InputError;
pub use secrets::Secrets;
pub use stop::{Stop, Stops};
