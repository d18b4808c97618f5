//! One connection to one cloud account. Every call to a provider's methods passes through here.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Error, ErrorKind, Pacing, Result, metrics};

const SHORTEST_HOLD: Duration = Duration::from_secs(1);
/// A cloud's `retry-after` is obeyed up to here, so that one absurd value cannot stop us for good.
const LONGEST_HOLD: Duration = Duration::from_secs(5 * 60);

/// How long to send nothing after the cloud has asked for fewer requests.
pub(crate) fn hold_for(retry_after: Option<Duration>) -> Duration {
    retry_after
        .unwrap_or_default()
        .clamp(SHORTEST_HOLD, LONGEST_HOLD)
}

pub(crate) struct Account<C> {
    connection: Mutex<(Arc<C>, Pacing)>,
    held_until: Arc<Mutex<Instant>>,
}

impl<C> Account<C> {
    pub fn new(cloud: C, pacing: Pacing) -> Self {
        Self {
            connection: Mutex::new((Arc::new(cloud), pacing)),
            held_until: Arc::new(Mutex::new(Instant::now())),
        }
    }

    /// Another client for the same account. A pause that the cloud asks of one holds both.
    pub fn with_client(&self, cloud: C, pacing: Pacing) -> Self {
        Self {
            held_until: self.held_until.clone(),
            ..Self::new(cloud, pacing)
        }
    }

    pub fn replace(&self, cloud: Arc<C>, pacing: Pacing) {
        *self.connection.lock() = (cloud, pacing);
    }

    pub fn cloud(&self) -> Arc<C> {
        self.connection.lock().0.clone()
    }

    pub fn pacing(&self) -> Pacing {
        self.connection.lock().1
    }

    /// When calls may go on, after the cloud asked for fewer.
    pub fn held_until(&self) -> Instant {
        *self.held_until.lock()
    }

    /// Runs one of the provider's methods under the account's rate limit and timeout.
    pub async fn call<T>(&self, name: &str, method: impl Future<Output = Result<T>>) -> Result<T> {
        while self.held_until() > Instant::now() {
            sleep_until(self.held_until()).await;
        }
        let (limit, began) = (self.pacing().cloud_timeout, Instant::now());
        let unknown = |message: String| Err(Error::new(ErrorKind::OutcomeUnknown, message));
        // A panic in a provider would otherwise end the worker that every group depends on.
        let result = match timeout(limit, AssertUnwindSafe(method).catch_unwind()).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => unknown("the provider panicked".to_owned()),
            Err(_) => unknown(format!(
                "no answer within {}",
                humantime::format_duration(limit)
            )),
        };
        let outcome = result.as_ref().map_or_else(|it| it.kind().code(), |_| "OK");
        metrics::CLOUD_CALLS.with(&[name, outcome]).inc();
        let seconds = began.elapsed().as_secs_f64();
        metrics::CLOUD_CALL_DURATION.with(&[name]).observe(seconds);
        if let Err(error) = &result
            && error.kind() == ErrorKind::RateLimited
        {
            let mut held_until = self.held_until.lock();
            *held_until = (*held_until).max(Instant::now() + hold_for(error.retry_after()));
        }
        result
    }
}
