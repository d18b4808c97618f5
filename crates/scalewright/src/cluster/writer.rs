//! Whether this process may write to the cloud for one autoscaler, and in which account.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep_until},
};
use tracing::{error, info};

use super::{Cluster, SYSTEM_NAMESPACE, api::Lease};
use crate::{Error, ErrorKind, Result, model::marks::Owner};

/// Stored on the Lease: the account of the configuration's credentials.
const OWN_ACCOUNT: &str = "scalewright.dev/account";
/// Stored on the Lease, before a class's name: the account of that class's Secret.
const CLASS_ACCOUNT: &str = "account.scalewright.dev/";
/// All annotations of an object must fit in 256 KiB.
const MOST_PINS: usize = 1000;

/// An unbroken time in which no other process has written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Term {
    since: Instant,
    follows_another: bool,
}

impl Term {
    pub(super) fn first(since: Instant) -> Self {
        Self {
            since,
            follows_another: false,
        }
    }

    pub(super) fn after_another(since: Instant) -> Self {
        Self {
            since,
            follows_another: true,
        }
    }

    pub fn follows_another(self) -> bool {
        self.follows_another
    }

    /// From when the cloud's reads show all that the last process wrote.
    pub fn settled_at(self, list_lag: Duration) -> Instant {
        if self.follows_another {
            self.since + list_lag
        } else {
            self.since
        }
    }
}

/// Whose credentials are held to one account.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pin<'a> {
    Configuration,
    Class(&'a str),
}

impl Pin<'_> {
    fn annotation(self) -> String {
        match self {
            Self::Configuration => OWN_ACCOUNT.to_owned(),
            Self::Class(name) => format!("{CLASS_ACCOUNT}{name}"),
        }
    }
}

/// One owner's Lease, as this process knows it.
pub(super) struct Seat {
    state: Mutex<State>,
    changed: watch::Sender<()>,
    /// Hurries the next round of the election.
    pub wake: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub term: Option<Term>,
    /// When writes must stop unless the Lease is renewed. With no cluster, never.
    pub valid_until: Option<Instant>,
    /// Another process that holds the Lease and renews it.
    pub other_holder: Option<String>,
    pub is_wanted: bool,
    pub open_calls: usize,
    /// When the last call ended.
    pub last_call: Option<Instant>,
    /// Account names, by annotation.
    pub pins: BTreeMap<String, String>,
    /// Pins that are not on the Lease yet.
    pub unwritten_pins: BTreeMap<String, String>,
    /// The account last reached with no pin and no Lease. It is pinned as the Lease is taken.
    unpinned_account: Option<String>,
    wrong_account: Option<Error>,
}

impl State {
    /// The first list can come before the Lease, and the credentials may change before the second.
    pub fn begin_term(&mut self, term: Term) {
        self.term = Some(term);
        let account = self.unpinned_account.take();
        if let Some(account) = account.filter(|_| !self.pins.contains_key(OWN_ACCOUNT)) {
            info!(%account, annotation = %OWN_ACCOUNT, "pinned the account");
            self.unwritten_pins.insert(OWN_ACCOUNT.to_owned(), account);
        }
    }
}

impl Seat {
    pub fn new(term: Option<Term>) -> Self {
        Self {
            state: Mutex::new(State {
                term,
                ..State::default()
            }),
            changed: watch::Sender::new(()),
            wake: Notify::new(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Writer {
    pub cluster: Arc<Cluster>,
    owner: Owner,
}

/// A call from the autoscaler that is under way.
#[must_use]
pub(crate) struct Call<'a>(&'a Writer);

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.open_calls -= 1;
        state.last_call = Some(Instant::now());
    }
}

impl Writer {
    pub(super) fn new(cluster: Arc<Cluster>, owner: Owner) -> Self {
        Self { cluster, owner }
    }

    pub fn owner(&self) -> Owner {
        self.owner
    }

    pub(super) fn seat(&self) -> &Seat {
        self.cluster.seat(self.owner)
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.seat().state.lock()
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.seat().changed.send_replace(());
        result
    }

    pub(super) fn lease_name(&self) -> String {
        self.cluster.lease_name(self.owner)
    }

    /// Fires at each renewal, and whenever the right to write may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.seat().changed.subscribe()
    }

    /// Takes in a read of the Lease. One that is missing takes no pins with it.
    pub(super) fn observe(&self, lease: Option<&Lease>) {
        let Some(lease) = lease else { return };
        let is_pin = |key: &str| key == OWN_ACCOUNT || key.starts_with(CLASS_ACCOUNT);
        self.update(|state| {
            state.pins.clone_from(&lease.annotations);
            state.pins.retain(|key, _| is_pin(key));
            (state.unwritten_pins).retain(|key, _| !state.pins.contains_key(key));
            let is_other = |holder: &String| *holder != self.cluster.identity;
            state.other_holder = lease.holder.clone().filter(is_other);
        });
    }

    /// Says whether the configuration has work for this owner. If not, its Lease is left to others.
    pub fn set_wanted(&self, is_wanted: bool) {
        self.update(|state| state.is_wanted = is_wanted);
        self.seat().wake.notify_one();
    }

    pub fn is_wanted(&self) -> bool {
        self.state().is_wanted
    }

    /// Notes a call from the autoscaler, which shows that it is this process that should write.
    pub fn begin_call(&self) -> Call<'_> {
        self.state().open_calls += 1;
        // Cluster Autoscaler has work even with no group in the file: those that have left it.
        if self.owner == Owner::ClusterAutoscaler && !self.is_wanted() {
            self.set_wanted(true);
        }
        Call(self)
    }

    pub fn is_held_elsewhere(&self) -> bool {
        self.state().other_holder.is_some()
    }

    /// The present term, even if its Lease is overdue.
    pub fn term(&self) -> Option<Term> {
        self.state().term
    }

    /// Fails unless this process is certainly the only one that writes.
    pub fn check_lease(&self) -> Result<Term> {
        let state = self.state();
        let problem = match (state.term, &state.other_holder) {
            (Some(term), _) if state.valid_until.is_none_or(|it| Instant::now() < it) => {
                return Ok(term);
            }
            (Some(_), _) => "cannot renew it, and writes nothing until it can".to_owned(),
            (None, Some(holder)) => format!("stands by while {holder} holds it"),
            (None, None) => "does not hold it yet".to_owned(),
        };
        let lease = self.lease_name();
        let problem = format!(
            "only the holder of the Lease {SYSTEM_NAMESPACE}/{lease} writes, and this provider {problem}"
        );
        Err(Error::new(ErrorKind::Unavailable, problem))
    }

    /// Fails if the configuration's credentials reached another account when they were last used.
    pub fn check_account(&self) -> Result<()> {
        self.state().wrong_account.clone().map_or(Ok(()), Err)
    }

    /// Fails with the reason why this process must not write now.
    pub fn check(&self) -> Result<Term> {
        let term = self.check_lease()?;
        self.cluster.check_right_cluster()?;
        Ok(term)
    }

    /// Like `check`, for a write that was decided on in `term`.
    pub fn check_term(&self, term: Term) -> Result<()> {
        if self.check()? == term {
            return Ok(());
        }
        let problem = "another provider has held the Lease meanwhile";
        Err(Error::new(ErrorKind::Unavailable, problem))
    }

    /// Completes as soon as another process could be writing.
    pub async fn lost(&self, term: Term) {
        let mut changes = self.changes();
        while self.check_lease() == Ok(term) {
            let valid_until = self.state().valid_until;
            tokio::select! {
                biased;
                () = sleep_until(valid_until.unwrap_or(term.since)), if valid_until.is_some() => {}
                _ = changes.changed() => {}
            }
        }
    }

    /// Holds credentials to the first account that they reached. `name` is the one they reach now.
    pub fn admit(&self, pin: Pin<'_>, name: Option<&str>) -> Result<()> {
        let (key, mut state) = (pin.annotation(), self.state());
        let pinned = state.pins.get(&key).or(state.unwritten_pins.get(&key));
        let must_wait = pinned.is_none() && state.term.is_none();
        let verdict = match (pinned, name) {
            (Some(pinned), _) if Some(pinned.as_str()) != name => {
                Err(self.wrong_account(pin, pinned, name))
            }
            (None, Some(name)) if state.term.is_some() => self.pin(&mut state, key, name),
            _ => Ok(()),
        };
        if pin == Pin::Configuration {
            state.unpinned_account = name.filter(|_| must_wait).map(str::to_owned);
        }
        let problem = verdict.clone().err();
        if pin == Pin::Configuration && problem != state.wrong_account {
            match &problem {
                Some(problem) => error!("{problem}"),
                None => info!("the credentials reach the provider's account again"),
            }
            state.wrong_account = problem;
            self.seat().changed.send_replace(());
        }
        verdict
    }

    fn pin(&self, state: &mut State, key: String, name: &str) -> Result<()> {
        if state.pins.len() + state.unwritten_pins.len() >= MOST_PINS {
            let problem = format!(
                "{MOST_PINS} classes have a pinned account: remove the annotations of deleted \
                 classes from the Lease {SYSTEM_NAMESPACE}/{}",
                self.lease_name()
            );
            return Err(Error::new(ErrorKind::Refused, problem));
        }
        info!(account = %name, annotation = %key, "pinned the account");
        match self.cluster.api() {
            Some(_) => state.unwritten_pins.insert(key, name.to_owned()),
            None => state.pins.insert(key, name.to_owned()),
        };
        self.seat().wake.notify_one();
        Ok(())
    }

    /// Completes once the next process would find every pin, so that a write may rely on them.
    pub async fn pins_written(&self) {
        let mut changes = self.changes();
        while !self.state().unwritten_pins.is_empty() {
            // The sender lives as long as the cluster, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    fn wrong_account(&self, pin: Pin<'_>, pinned: &str, name: Option<&str>) -> Error {
        let (whose, kind) = match pin {
            Pin::Configuration => ("the configuration's credentials reach", ErrorKind::Refused),
            // The kind that makes a class not ready.
            Pin::Class(_) => ("the class's Secret reaches", ErrorKind::Denied),
        };
        let reached = match name {
            Some(name) => format!("the account {name:?}"),
            None => "an account that cannot be named".to_owned(),
        };
        let to_move = match self.cluster.api() {
            Some(_) => format!(
                "run `kubectl -n {SYSTEM_NAMESPACE} annotate lease {} {}-`",
                self.lease_name(),
                pin.annotation()
            ),
            None => "restart the provider".to_owned(),
        };
        let problem = format!(
            "{whose} {reached} instead of {pinned:?}, so nothing is written. Restore the \
             credentials. To change accounts on purpose, and leave the old one's machines \
             behind, {to_move}"
        );
        Error::new(kind, problem)
    }
}
