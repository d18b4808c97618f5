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

use crate::Pacing;

/// The share of the allowance that lists aim at.
#[cfg(feature = "http")]
const LISTS_SHARE: f64 = 0.35;
/// Lists may run this far ahead of their share before the extra ones after a write are dropped.
const SMALL_LEAD: Duration = Duration::from_secs(60);
/// From here on the usual ones are spread out too, well before the allowance runs out.
const LARGE_LEAD: Duration = Duration::from_secs(30 * 60);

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
    static IS_LIST: ();
}

/// Runs a method whose requests come out of the lists' share, and give way to writes.
pub(crate) fn as_list<F: Future>(method: F) -> impl Future<Output = F::Output> {
    IS_LIST.scope((), method)
}

#[cfg(feature = "http")]
pub(crate) fn is_list() -> bool {
    IS_LIST.try_with(|()| ()).is_ok()
}

/// Charges the lists' share for a request, of which the cloud allows one in each `spacing`.
#[cfg(feature = "http")]
pub(crate) fn charge_list(spacing: Duration) {
    let _ = CURRENT.try_with(|budget| {
        let (mut paid_at, now) = (budget.lists_paid_at.lock(), Instant::now());
        let price = spacing.min(LARGE_LEAD).div_f64(LISTS_SHARE);
        // Bounded, so that lists return to their pace soon after they become cheap.
        *paid_at = ((*paid_at).max(now) + price).min(now + 2 * LARGE_LEAD);
    });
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
    /// When the lists' share will have paid for their requests so far.
    lists_paid_at: Mutex<Instant>,
    #[cfg(feature = "http")]
    requests: Mutex<HashMap<Limits, Arc<Requests>>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            held_until: Mutex::new(Instant::now()),
            lists_paid_at: Mutex::new(Instant::now()),
            #[cfg(feature = "http")]
            requests: Mutex::default(),
        }
    }
}

impl Budget {
    pub(super) fn held_until(&self) -> Instant {
        *self.held_until.lock()
    }

    pub(super) fn next_list_at(&self, last: Instant, pacing: &Pacing) -> Instant {
        let lead = self.lists_paid_at.lock().saturating_duration_since(last);
        let without_extras = lead.saturating_sub(SMALL_LEAD).min(pacing.list_interval);
        // A late list is better than none, but Refresh must not fail for it.
        let spread_out = (lead.saturating_sub(LARGE_LEAD)).min(pacing.max_staleness / 2);
        last + without_extras.max(spread_out)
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
    pub all: Lane,
    /// The requests of lists pass through here first, so only one is ever ahead of a write.
    pub lists: Lane,
    pub held_until: Mutex<Option<Instant>>,
}

#[cfg(feature = "http")]
#[derive(Default)]
pub(crate) struct Lane {
    /// Newest first. Clouds count in a sliding window, which a token bucket would overrun.
    pub sent: Mutex<std::collections::VecDeque<Instant>>,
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
