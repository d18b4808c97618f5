//! One rate budget for each account, however many clients reach it.
//!
//! A reload makes a new client, a provider with both traits has two, and a NodeClass's Secret may
//! lead to an account that is in use already. The cloud counts their requests together.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

const SHORTEST_HOLD: Duration = Duration::from_secs(1);
/// A cloud's `retry-after` is obeyed up to here, so that one absurd value cannot stop us for good.
const LONGEST_HOLD: Duration = Duration::from_secs(5 * 60);

/// How long to send nothing after the cloud has asked for fewer requests.
pub(crate) fn hold_for(retry_after: Option<Duration>) -> Duration {
    retry_after
        .unwrap_or_default()
        .clamp(SHORTEST_HOLD, LONGEST_HOLD)
}

tokio::task_local! {
    static CURRENT: Arc<Budget>;
}

/// The budgets of one process.
#[derive(Default)]
pub(crate) struct Budgets {
    /// For the configuration's credentials, which may have no name to go by.
    pub(super) own: Arc<Budget>,
    by_account: Mutex<HashMap<Arc<str>, Weak<Budget>>>,
}

impl Budgets {
    /// The account's budget. The first client to reach an account brings its own.
    pub(super) fn of_account(&self, name: &Arc<str>, brought: &Arc<Budget>) -> Arc<Budget> {
        let mut by_account = self.by_account.lock();
        if let Some(budget) = by_account.get(name).and_then(Weak::upgrade) {
            return budget;
        }
        by_account.retain(|_, budget| budget.strong_count() > 0);
        by_account.insert(name.clone(), Arc::downgrade(brought));
        brought.clone()
    }
}

pub(crate) struct Budget {
    held_until: Mutex<Instant>,
    #[cfg(feature = "http")]
    requests: Mutex<HashMap<Limits, Arc<Requests>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            held_until: Mutex::new(Instant::now()),
            #[cfg(feature = "http")]
            requests: Mutex::default(),
        }
    }
}

impl Budget {
    pub(super) fn held_until(&self) -> Instant {
        *self.held_until.lock()
    }

    /// Stops all calls for a while, because the cloud asked.
    pub(super) fn hold(&self, retry_after: Option<Duration>) {
        let mut held_until = self.held_until.lock();
        *held_until = (*held_until).max(Instant::now() + hold_for(retry_after));
    }

    /// Runs a provider's method, whose HTTP requests then count against this budget.
    pub(super) fn scope<F: Future>(
        self: &Arc<Self>,
        method: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), method)
    }
}

/// An API's base URL, and how many requests it allows in each window.
#[cfg(feature = "http")]
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Limits {
    pub base_url: String,
    pub windows: Vec<(usize, Duration)>,
}

/// What has been sent under one set of limits.
#[cfg(feature = "http")]
#[derive(Default)]
pub(crate) struct Requests {
    /// Newest first. Clouds count in a sliding window, which a token bucket would overrun.
    pub sent: Mutex<std::collections::VecDeque<Instant>>,
    pub held_until: Mutex<Option<Instant>>,
    /// First come, first served, or a large increase could keep every list waiting.
    pub queue: tokio::sync::Mutex<()>,
}

/// The requests of the account that the kit is calling, if it is the kit that calls.
#[cfg(feature = "http")]
pub(crate) fn current_requests(limits: &Limits) -> Option<Arc<Requests>> {
    /// A Secret's settings can choose the limits, and must not grow the map for ever.
    const MOST_LIMITS: usize = 100;

    let budget = CURRENT.try_with(Arc::clone).ok()?;
    let mut all = budget.requests.lock();
    if all.len() < MOST_LIMITS && !all.contains_key(limits) {
        all.insert(limits.clone(), Arc::default());
    }
    all.get(limits).cloned()
}
