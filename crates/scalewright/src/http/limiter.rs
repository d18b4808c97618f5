//! Keeps one account under its cloud's rate limits.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{
    Error, ErrorKind, Result,
    cloud::budget::{Limits, Requests, current_requests, hold_for},
};

/// A longer wait is the kit's to sit out, where a launch can still be cancelled.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Limiter {
    limits: Limits,
    /// For requests outside the kit's calls, such as a test's or those of a task of the provider's.
    own: Arc<Requests>,
}

impl Limiter {
    pub fn new(base_url: &str) -> Self {
        let mut limiter = Self::default();
        base_url.clone_into(&mut limiter.limits.base_url);
        limiter
    }

    pub fn add_window(&mut self, requests: usize, window: Duration) {
        self.limits.windows.push((requests.max(1), window));
    }

    fn requests(&self) -> Arc<Requests> {
        current_requests(&self.limits).unwrap_or_else(|| self.own.clone())
    }

    /// Stops all requests for a while, because the cloud asked.
    pub fn hold(&self, wait: Option<Duration>) {
        let requests = self.requests();
        let mut held_until = requests.held_until.lock();
        *held_until = (*held_until).max(Some(Instant::now() + hold_for(wait)));
    }

    /// Waits for the right to send one request.
    pub async fn acquire(&self) -> Result<()> {
        let (began, requests) = (Instant::now(), self.requests());
        let _first_in_line = requests.queue.lock().await;
        loop {
            let wait = self.take(&requests, Instant::now());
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

    /// Counts a request if it may go now, and otherwise says how long to wait.
    fn take(&self, requests: &Requests, now: Instant) -> Duration {
        let (windows, mut sent) = (&self.limits.windows, requests.sent.lock());
        let until_free = |(most, window): &(usize, Duration)| {
            let oldest = sent.get(most - 1)?;
            Some(window.saturating_sub(now - *oldest))
        };
        let held_until = *requests.held_until.lock();
        let held = held_until.map(|until| until.saturating_duration_since(now));
        let wait = windows.iter().filter_map(until_free).chain(held).max();
        let wait = wait.unwrap_or_default();
        if wait.is_zero() {
            sent.push_front(now);
            sent.truncate(windows.iter().map(|(most, _)| *most).max().unwrap_or(0));
        }
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn every_window_is_kept_and_a_long_wait_is_handed_back() {
        let (mut limiter, start) = (Limiter::default(), Instant::now());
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
        let (mut limiter, start) = (Limiter::default(), Instant::now());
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
