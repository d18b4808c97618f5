//! The lab creates and deletes machines, so it calls only programs on this machine.

use std::time::Duration;

use anyhow::{Result, ensure};
use scalewright_client::{Target, Tls, is_loopback};

/// Twice the autoscaler's deadline, so that a slow provider fails its calls and not the lab's.
pub const DEADLINE: Duration = Duration::from_secs(10);

/// The server at a `HOST:PORT` on loopback. It is not contacted.
pub fn target(address: &str, tls: Option<Tls>) -> Result<Target> {
    let mut target = Target::new(address).deadline(DEADLINE);
    if let Some(tls) = tls {
        target = target.with_tls(tls);
    }
    target.validate()?;
    ensure!(
        is_loopback(target.host()),
        "{address} is not on loopback. The lab creates and deletes machines, so it calls only \
         programs that you run beside it, at 127.0.0.1, [::1] or localhost"
    );
    Ok(target)
}
