//! What is known of claims and their machines that the cloud's reads may not show yet.
//!
//! One ledger serves all accounts, so that a rotated token cannot make a claim's second machine.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::time::Instant;
use tracing::warn;

use crate::{
    Error, ErrorKind, Machine, State,
    model::{marks::ClaimMarks, pacing},
};

/// Karpenter gives up on a launch after five minutes.
const ATTEMPTS_KEPT: Duration = Duration::from_secs(30 * 60);
/// For the machines of an account that nobody lists any more.
const UNSEEN_KEPT: Duration = Duration::from_secs(24 * 60 * 60);
const PRUNE_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ClaimKey {
    pub cluster_uid: String,
    pub uid: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub id: String,
    pub marks: ClaimMarks,
    /// Where it was last seen.
    pub account: Arc<str>,
    /// It was made no later than this.
    pub first_seen: SystemTime,
    pub was_launched_here: bool,
    /// Karpenter's name for the last reboot that the cloud agreed to.
    pub last_reboot: Option<Arc<str>>,
    state: State,
    known_since: Instant,
    /// When the newest read that showed it began.
    read_at: Instant,
    /// When a delete that may have taken effect was answered.
    delete_sent: Option<Instant>,
    delete_accepted: bool,
    /// Until when a read may still show it, although it is gone.
    ghost_until: Option<Instant>,
}

impl Entry {
    pub(super) fn new(
        machine: Machine,
        marks: ClaimMarks,
        account: Arc<str>,
        now: Instant,
    ) -> Self {
        Self {
            id: machine.id,
            marks,
            account,
            first_seen: SystemTime::now(),
            was_launched_here: false,
            last_reboot: None,
            state: machine.state,
            known_since: now,
            read_at: now,
            delete_sent: None,
            delete_accepted: false,
            ghost_until: None,
        }
    }

    pub(super) fn key(&self) -> ClaimKey {
        ClaimKey {
            cluster_uid: self.marks.cluster_uid.clone(),
            uid: self.marks.claim_uid.clone(),
        }
    }

    pub fn state(&self) -> &State {
        if self.delete_accepted {
            &State::Deleting
        } else {
            &self.state
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        self.ghost_until.is_some()
    }

    /// Whether a read that began then could have missed it for being new.
    pub(super) fn is_too_new(&self, began: Instant, lag: Duration) -> bool {
        !self.delete_accepted && began < self.known_since + lag
    }

    /// Whether a delete should follow a read that began then. One that trails the last delete
    /// may show a machine whose ID now belongs to another.
    pub(super) fn needs_delete(&self, began: Instant, lag: Duration) -> bool {
        self.state != State::Deleting && self.delete_sent.is_none_or(|sent| began >= sent + lag)
    }
}

/// A create that ended with no word on what it did.
#[derive(Clone)]
pub(super) struct Doubt {
    pub since: Instant,
    pub zone: String,
    /// Whether the claim may end without an answer.
    is_given_up: bool,
}

impl Doubt {
    pub fn new(since: Instant, zone: &str) -> Self {
        Self {
            since,
            zone: zone.to_owned(),
            is_given_up: false,
        }
    }
}

/// A claim's tries that have not given it a machine.
struct Attempts {
    last: Instant,
    doubt: Option<Doubt>,
    /// Whether a create is under way.
    is_sending: bool,
    error: Option<Error>,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// A claim has more than one only if something else has gone wrong.
    machines: HashMap<ClaimKey, Vec<Entry>>,
    attempts: HashMap<ClaimKey, Attempts>,
    pruned: Option<Instant>,
}

impl Ledger {
    pub fn machine_of(&self, key: &ClaimKey) -> Option<&Entry> {
        let alive = self.machines.get(key)?.iter().filter(|it| !it.is_gone());
        alive.min_by_key(|entry| *entry.state() == State::Deleting)
    }

    pub fn entry(&self, key: &ClaimKey, id: &str) -> Option<&Entry> {
        self.machines.get(key)?.iter().find(|entry| entry.id == id)
    }

    fn entry_mut(&mut self, key: &ClaimKey, id: &str) -> Option<&mut Entry> {
        let mut entries = self.machines.get_mut(key)?.iter_mut();
        entries.find(|entry| entry.id == id)
    }

    pub fn alive_in(&self, cluster_uid: &str) -> impl Iterator<Item = &Entry> {
        let entries = self.machines.values().flatten();
        entries.filter(move |entry| entry.marks.cluster_uid == cluster_uid && !entry.is_gone())
    }

    /// The provider IDs of the machines that run.
    pub fn running(&self, cluster_uid: &str) -> Vec<String> {
        let running = self
            .alive_in(cluster_uid)
            .filter(|it| *it.state() == State::Running);
        running.map(|entry| entry.id.clone()).collect()
    }

    /// The account's machines, and the creates for other claims than `except` that may add one.
    pub fn count(&self, account: &str, except: Option<&ClaimKey>) -> usize {
        let machines = self.machines.values().flatten().filter(|entry| {
            &*entry.account == account && !entry.is_gone() && *entry.state() != State::Deleting
        });
        let others = self.attempts.iter().filter(|(key, _)| Some(*key) != except);
        let open = others.filter(|(_, it)| it.is_sending || it.doubt.is_some());
        machines.count() + open.count()
    }

    /// Takes a place under `maxMachines` for a create that is about to be sent.
    pub fn reserve(
        &mut self,
        key: &ClaimKey,
        account: &str,
        limit: u32,
        now: Instant,
    ) -> Result<(), Error> {
        if self.count(account, Some(key)) >= limit as usize {
            let problem = format!("the account is at `karpenter.maxMachines`, which is {limit}");
            // A kind that ends the claim: Karpenter plans nothing while one waits for its machine.
            return Err(Error::new(ErrorKind::QuotaExceeded, problem));
        }
        self.attempts_of(key, now).is_sending = true;
        Ok(())
    }

    pub fn made(&mut self, entry: Entry) {
        let key = entry.key();
        self.prune(entry.known_since);
        self.attempts.remove(&key);
        self.forget(&key, &entry.id);
        if let Some(first) = self.machine_of(&key)
            && ![first.state(), entry.state()].contains(&&State::Deleting)
        {
            warn!(
                claim_uid = %key.uid, id = %entry.id, first = %first.id,
                "one claim has two machines: {}", pacing::RAISE_LIST_LAG
            );
        }
        self.machines.entry(key).or_default().push(entry);
    }

    /// Takes in a read. Returns the entry and whether its state is news, or `None` for a ghost.
    pub fn seen(&mut self, mut seen: Entry, began: Instant) -> Option<(Entry, bool)> {
        let key = seen.key();
        self.prune(seen.known_since);
        let entry = self.entry_mut(&key, &seen.id);
        let Some(entry) = entry.filter(|it| it.ghost_until.is_none_or(|until| began < until))
        else {
            seen.read_at = began;
            self.made(seen.clone());
            return Some((seen, true));
        };
        let is_news = began >= entry.read_at && entry.state != seen.state;
        if began >= entry.read_at {
            (entry.state, entry.account, entry.read_at) = (seen.state, seen.account, began);
        }
        (!entry.is_gone()).then(|| (entry.clone(), is_news))
    }

    pub fn delete_answered(&mut self, key: &ClaimKey, id: &str, accepted: bool, now: Instant) {
        if let Some(entry) = self.entry_mut(key, id) {
            entry.delete_sent = Some(now);
            entry.delete_accepted |= accepted;
        }
    }

    pub fn rebooted(&mut self, key: &ClaimKey, id: &str, operation: &str) {
        if let Some(entry) = self.entry_mut(key, id) {
            entry.last_reboot = Some(operation.into());
        }
    }

    pub fn gone(&mut self, key: &ClaimKey, id: &str, ghost_until: Instant) {
        if let Some(entry) = self.entry_mut(key, id) {
            entry.ghost_until.get_or_insert(ghost_until);
        }
    }

    pub fn forget(&mut self, key: &ClaimKey, id: &str) {
        if let Some(entries) = self.machines.get_mut(key) {
            entries.retain(|entry| entry.id != id);
        }
    }

    pub fn doubt(&self, key: &ClaimKey) -> Option<&Doubt> {
        self.attempts.get(key)?.doubt.as_ref()
    }

    /// Ends a claim whose doubt is in a zone that cannot be listed, since Karpenter plans nothing
    /// while it waits. The doubt stays, and the bridge collects a machine that turns up.
    pub fn give_up(&mut self, key: &ClaimKey, gap: &Error) -> Error {
        if let Some(doubt) = self.attempts.get_mut(key).and_then(|it| it.doubt.as_mut()) {
            doubt.is_given_up = true;
        }
        gap.clone().with_kind(ErrorKind::OutOfStock)
    }

    pub fn set_doubt(&mut self, key: &ClaimKey, doubt: Option<Doubt>, now: Instant) {
        if doubt.is_some() || self.attempts.contains_key(key) {
            self.attempts_of(key, now).doubt = doubt;
        }
    }

    /// The error to report for a try that has failed.
    pub fn failed(&mut self, key: &ClaimKey, mut error: Error, now: Instant) -> Error {
        // Karpenter deletes the claim on some kinds, and would leave its machine behind.
        let is_in_doubt = self.doubt(key).is_some_and(|doubt| !doubt.is_given_up);
        let may_have_machine = is_in_doubt || self.machine_of(key).is_some();
        if may_have_machine && error.kind().ends_claim() {
            error = error.with_kind(ErrorKind::OutcomeUnknown);
        }
        if error.kind().ends_claim() && self.doubt(key).is_none() {
            self.attempts.remove(key);
            return error;
        }
        // A cloud's request IDs would change the claim's status each time, and defeat the backoff.
        let attempts = self.attempts_of(key, now);
        attempts.is_sending = false;
        let last = &mut attempts.error;
        last.take_if(|last| last.kind() != error.kind());
        last.get_or_insert(error).clone()
    }

    fn attempts_of(&mut self, key: &ClaimKey, now: Instant) -> &mut Attempts {
        self.prune(now);
        let attempts = self.attempts.entry(key.clone()).or_insert(Attempts {
            last: now,
            doubt: None,
            is_sending: false,
            error: None,
        });
        attempts.last = now;
        attempts
    }

    fn prune(&mut self, now: Instant) {
        if self.pruned.is_some_and(|at| now < at + PRUNE_INTERVAL) {
            return;
        }
        self.pruned = Some(now);
        (self.attempts).retain(|_, attempts| now < attempts.last + ATTEMPTS_KEPT);
        self.machines.retain(|_, entries| {
            entries.retain(|it| now < it.ghost_until.unwrap_or(it.read_at + UNSEEN_KEPT));
            !entries.is_empty()
        });
    }
}
