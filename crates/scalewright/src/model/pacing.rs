//! How often the kit talks to a cloud, and how long it trusts what it heard.

use std::time::Duration;

/// The advice when a create was sent again although the first had worked.
pub(crate) const RAISE_LIST_LAG: &str =
    "if the kit made both, the first took longer than `listLag` to be listed, so raise that";

/// The timings that suit a cloud. A provider supplies the defaults, and the configuration keys
/// of the same names override them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pacing {
    /// The time between lists while nothing happens. After a write, lists come up to twelve
    /// times as often, as far as the cloud's rate limit allows.
    pub list_interval: Duration,
    /// The longest that the cloud's reads may trail its writes. Too short a value can make a
    /// second machine after a lost reply; too long a value only slows recovery.
    pub list_lag: Duration,
    /// The age of the last good list at which Refresh starts to fail.
    pub max_staleness: Duration,
    /// How long the kit waits for one of the provider's methods.
    pub cloud_timeout: Duration,
    /// How many creates, and how many deletes, may be under way at once.
    pub max_concurrency: usize,
}

impl Default for Pacing {
    /// Timings for a public cloud with a rate limit.
    fn default() -> Self {
        Self {
            list_interval: Duration::from_secs(60),
            list_lag: Duration::from_secs(30),
            max_staleness: Duration::from_secs(5 * 60),
            cloud_timeout: Duration::from_secs(3 * 60),
            max_concurrency: 8,
        }
    }
}

impl Pacing {
    /// Timings for a cloud whose reads are free and never lag.
    pub fn immediate() -> Self {
        Self {
            list_interval: Duration::from_secs(1),
            list_lag: Duration::ZERO,
            ..Self::default()
        }
    }

    /// The pause before the next list. It starts short after a write, when news is likely, and
    /// grows, so that a machine that never boots cannot use up the cloud's allowance.
    pub(crate) fn pause(&self, since_last_write: Option<Duration>) -> Duration {
        since_last_write.map_or(self.list_interval, |quiet| {
            (quiet / 4).clamp(self.shortest_pause(), self.list_interval)
        })
    }

    pub(crate) fn shortest_pause(&self) -> Duration {
        self.list_interval / 12
    }
}

/// The wait after the `failures`-th failure in a row: one second, doubling to a minute, jittered.
pub(crate) fn backoff(failures: u32) -> Duration {
    let seconds = 2u64.saturating_pow(failures.saturating_sub(1)).min(60);
    Duration::from_secs(seconds).mul_f64(0.75 + fastrand::f64() / 4.0)
}
