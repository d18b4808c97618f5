//! Reaching a provider or an expander, and saying why when that fails.

mod cloud_config;
mod handshake;
mod target;
mod tls;
mod trust;

use std::{fs, path::Path};

pub use cloud_config::CloudConfig;
pub use handshake::{ConnectError, Peer, handshake};
pub use target::{Target, is_loopback};
pub use tls::Tls;

use crate::InputError;

fn read(path: &Path) -> Result<Vec<u8>, InputError> {
    fs::read(path)
        .map_err(|error| InputError::new(format!("cannot read {}: {error}", path.display())))
}
