//! Waiting for something to happen.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep, timeout};

/// Far more than any step needs. The longest are a minute of Karpenter's fixed delays.
pub const LIMIT: Duration = Duration::from_secs(300);

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// Looks until `look` finds something or fails. `what` completes the words "waiting for".
pub async fn poll<T>(what: &str, mut look: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    let search = async {
        loop {
            if let Some(found) = look().await? {
                return Ok(found);
            }
            // A short wait ends promptly, and a long one leaves the cores to the programs.
            sleep((began.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    };
    let outcome = timeout(LIMIT, search).await;
    outcome.with_context(|| format!("gave up waiting for {what}"))?
}

/// Like [`poll`], but it fails the test.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    poll(what, async || Ok(look().await)).await.unwrap()
}

/// Like [`eventually`], for a condition.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
