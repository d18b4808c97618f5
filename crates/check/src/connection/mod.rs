//! Reaching a provider, and saying why when that fails.

mod client;
mod cloud_config;
mod failure;
mod handshake;
mod silence;
mod target;
mod trust;

pub(crate) use client::{Client, Method, Service};
pub use cloud_config::CloudConfig;
pub(crate) use failure::{Failure, Kind};
pub(crate) use handshake::Peer;
pub(crate) use silence::Silence;
pub use target::Target;
#[cfg(feature = "doctor")]
pub(crate) use target::Tls;
