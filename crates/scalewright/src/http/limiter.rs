//! Keeps one account under its cloud's rate limits.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::{Error, ErrorKind, Result, cloud::account::hold_for};

/// A longer wait is the kit's to sit out, where a launch can still be cancelled.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Limiter {
    budget: Mutex<Budget>,
    /// First come, first served, or a large increase could keep every list waiting.
    queue: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Budget {
    windows: Vec<(usize, Duration)>,
    /// When the latest requests were sent, newest first. Clouds count in a sliding window, which
    /// a token bucket would overrun.
    sent: VecDeque<Instant>,
    held_until: Option<Instant>,
}

impl Limiter {
    pub fn add_window(&self, requests: usize, window: Duration) {
        self.budget.lock().windows.push((requests.max(1), window));
    }

    /// Stops all requests for a while, because the cloud asked.
    pub fn hold(&self, wait: Option<Duration>) {
        let mut budget = self.budget.lock();
        budget.held_until = budget.held_until.max(Some(Instant::now() + hold_for(wait)));
    }

    /// Waits for the right to send one request.
    pub async fn acquire(&self) -> Result<()> {
        let began = Instant::now();
        let _first_in_line = self.queue.lock().await;
        loop {
            let wait = self.budget.lock().take(Instant::now());
            if wait.is_zero() {
                return Ok(());
            }
            if began.elapsed().saturating_add(wait) > LONGEST_WAIT {
                let message = format!(
                    "the account's rate limit allows no request for {} s",
                    wait.as_secs() + 1
                );
                return Err(Error::new(ErrorKind::RateLimited, message).with_retry_after(wait));
            }
            sleep(wait).await;
        }
    }
}

impl Budget {
    /// Counts a request if it may go now, and otherwise says how long to wait.
    fn take(&mut self, now: Instant) -> Duration {
        let until_free = |(requests, window): &(usize, Duration)| {
            self.sent
                .get(requests - 1)
                .map(|oldest| window.saturating_sub(now - *oldest))
        };
        let held = self
            .held_until
            .map(|until| until.saturating_duration_since(now));
        let wait = self
            .windows
            .iter()
            .filter_map(until_free)
            .chain(held)
            .max()
            .unwrap_or_default();
        if wait.is_zero() {
            self.sent.push_front(now);
            self.sent.truncate(
                self.windows
                    .iter()
                    .map(|(requests, _)| *requests)
                    .max()
                    .unwrap_or(0),
            );
        }
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn every_window_is_kept_and_a_long_wait_is_handed_back() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        limiter.add_window(2, Duration::from_secs(10));
        limiter.add_window(5, Duration::from_secs(3600));
        let mut sent_at = Vec::new();
        for _ in 0..5 {
            limiter.acquire().await.unwrap();
            sent_at.push(start.elapsed().as_secs());
        }
        assert_eq!(sent_at, [0, 0, 10, 10, 20]);
        let error = limiter.acquire().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RateLimited);
        assert_eq!(error.retry_after(), Some(Duration::from_secs(3580)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_caller_does_not_keep_another_waiting() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        limiter.add_window(1, Duration::from_secs(1));
        let busy = async {
            for _ in 0..30 {
                limiter.acquire().await.unwrap();
            }
        };
        let other = async {
            limiter.acquire().await.unwrap();
            start.elapsed()
        };
        let ((), waited) = tokio::join!(biased; busy, other);
        assert_eq!(waited, Duration::from_secs(2));
    }

    #[tokio::test(start_paused = true)]
    async fn a_hold_delays_the_next_request() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        limiter.hold(Some(Duration::from_secs(7)));
        limiter.acquire().await.unwrap();
        assert_eq!(start.elapsed(), Duration::from_secs(7));
    }
}
