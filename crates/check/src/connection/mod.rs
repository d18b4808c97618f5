//! Reaching a provider, and saying why when that fails.

mod client;
mod failure;
mod handshake;
mod target;

pub(crate) use client::{Client, Method};
pub(crate) use failure::{Failure, Kind};
pub(crate) use handshake::Peer;
pub use target::Target;
#[cfg(feature = "doctor")]
pub(crate) use target::Tls;
