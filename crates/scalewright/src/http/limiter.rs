//! Keeps one account under its cloud's rate limits.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{
    Error, ErrorKind, Result,
    cloud::budget::{Lane, Limits, Requests, charge_list, current_requests, hold_for, is_list},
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
        let (requests, windows) = (self.requests(), &self.limits.windows);
        if !is_list() {
            return self.wait_in_line(&requests).await;
        }
        // A quarter of each window stays free for writes. The wait ends with `cloudTimeout`, and
        // not in an error that would pause the writes too.
        let _first_list = requests.lists.queue.lock().await;
        let shares = windows.iter().map(|(most, time)| (most - most / 4, *time));
        let wait = time_until_free(&requests.lists, shares, Instant::now());
        if !wait.is_zero() {
            sleep(wait).await;
        }
        self.wait_in_line(&requests).await?;
        self.count(&requests.lists);
        let spacings =
            (windows.iter()).map(|(most, time)| *time / u32::try_from(*most).unwrap_or(u32::MAX));
        charge_list(spacings.max().unwrap_or_default());
        Ok(())
    }

    async fn wait_in_line(&self, requests: &Requests) -> Result<()> {
        let began = Instant::now();
        let _first_in_line = requests.all.queue.lock().await;
        loop {
            let (now, held_until) = (Instant::now(), *requests.held_until.lock());
            let held = held_until.map(|until| until.saturating_duration_since(now));
            let windows = self.limits.windows.iter().copied();
            let wait = time_until_free(&requests.all, windows, now).max(held.unwrap_or_default());
            if wait.is_zero() {
                self.count(&requests.all);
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

    fn count(&self, lane: &Lane) {
        let longest = self.limits.windows.iter().map(|(most, _)| *most).max();
        let mut sent = lane.sent.lock();
        sent.push_front(Instant::now());
        sent.truncate(longest.unwrap_or(0));
    }
}

fn time_until_free(
    lane: &Lane,
    windows: impl Iterator<Item = (usize, Duration)>,
    now: Instant,
) -> Duration {
    let sent = lane.sent.lock();
    let wait = |(most, window): (usize, Duration)| {
        let oldest = sent.get(most - 1)?;
        Some(window.saturating_sub(now - *oldest))
    };
    windows.filter_map(wait).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::budget::as_list;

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
    async fn a_long_list_leaves_room_for_writes() {
        let (mut limiter, start) = (Limiter::default(), Instant::now());
        limiter.add_window(8, Duration::from_secs(60));
        let pages = futures_util::future::join_all((0..20).map(|_| async {
            as_list(limiter.acquire()).await.unwrap();
            start.elapsed().as_secs()
        }));
        let writes = async {
            sleep(Duration::from_secs(1)).await;
            limiter.acquire().await.unwrap();
            limiter.acquire().await.unwrap();
            start.elapsed().as_secs()
        };
        let (pages, written_at) = tokio::join!(pages, writes);
        assert_eq!(written_at, 1);
        assert_eq!(pages.iter().filter(|at| **at == 0).count(), 6);
        assert_eq!(pages.last(), Some(&180));
    }

    #[tokio::test(start_paused = true)]
    async fn a_hold_delays_the_next_request() {
        let (limiter, start) = (Limiter::default(), Instant::now());
        limiter.hold(Some(Duration::from_secs(7)));
        limiter.acquire().await.unwrap();
        assert_eq!(start.elapsed(), Duration::from_secs(7));
    }
}
