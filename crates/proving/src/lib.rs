//! Runs the reference providers against the simulators.
//!
//! The tests live here, and not beside the providers, so that a copied provider needs no simulator
//! of a cloud that its author does not use.

use std::time::Duration;

const TICK: Duration = Duration::from_millis(5);

/// Lets a test with paused time use sockets.
///
/// A paused clock jumps to the next timer whenever every task waits, even for a reply that is
/// already on its way, and that timer would be the request's timeout. With a timer always close
/// ahead, the clock moves in small steps instead.
pub fn tick_in_small_steps() {
    tokio::spawn(async {
        loop {
            tokio::time::sleep(TICK).await;
        }
    });
}
