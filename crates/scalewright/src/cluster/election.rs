//! Taking, renewing and giving up one Lease. No two machines' clocks are ever compared.

use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::{
    Term, Writer,
    api::{Api, Lease},
};
use crate::{Error, ErrorKind, Result};

/// A standby takes a Lease that it has seen unchanged for this long.
pub(super) const LEASE_DURATION: Duration = Duration::from_secs(15);
/// The holder stops writing this long after its last renewal began.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// For a Lease that is only read, to know whether another process serves that owner.
const IDLE_INTERVAL: Duration = Duration::from_secs(10);
const ROUND_TIMEOUT: Duration = Duration::from_secs(4);
/// Two of Cluster Autoscaler's loops.
const UNCALLED: Duration = Duration::from_secs(20);
/// Written by a standby that is being called.
const WANTED_BY: &str = "scalewright.dev/wanted-by";

pub(super) struct Election<'a> {
    api: &'a dyn Api,
    writer: Writer,
    /// Another holder's last renewal, and when we first saw it.
    seen: Option<((String, Option<SystemTime>), Instant)>,
    /// After yielding, the Lease is left for the standby that asked.
    abstain_until: Instant,
}

impl<'a> Election<'a> {
    pub fn new(api: &'a dyn Api, writer: Writer) -> Self {
        Self {
            api,
            writer,
            seen: None,
            abstain_until: Instant::now(),
        }
    }

    pub async fn run(mut self) {
        let mut was_failing = false;
        loop {
            let timed_out = |_| Err(Error::new(ErrorKind::Unavailable, "no answer in time"));
            let round = timeout(ROUND_TIMEOUT, self.round()).await;
            let (round, lease) = (round.unwrap_or_else(timed_out), self.writer.lease_name());
            match &round {
                Err(error) if !was_failing => warn!(%lease, "cannot reach the Lease: {error}"),
                Ok(()) if was_failing => info!(%lease, "the Lease can be reached again"),
                _ => {}
            }
            was_failing = round.is_err();
            let interval = if self.writer.is_wanted() {
                ROUND_INTERVAL
            } else {
                IDLE_INTERVAL
            };
            tokio::select! {
                biased;
                () = sleep(interval) => {}
                () = self.writer.seat().wake.notified() => {}
            }
        }
    }

    async fn round(&mut self) -> Result<()> {
        let read = self.api.lease(&self.writer.lease_name()).await?;
        self.writer.observe(read.as_ref());
        // Someone has deleted a Lease that is missing, and its holder may not know yet.
        let lease = read.unwrap_or_else(|| Lease {
            annotations: self.writer.state().pins.clone(),
            ..Lease::default()
        });
        let is_ours = self.is_ours(&lease);
        if !is_ours && self.writer.update(|state| state.term.take()).is_some() {
            warn!(lease = %self.writer.lease_name(), "lost the Lease, so this provider has stopped writing");
        }
        let other_holder = self.live_holder(&lease);
        let has_other_holder = other_holder.is_some();
        self.writer
            .update(|state| state.other_holder = other_holder);

        let is_called = self.is_called();
        let is_asked_for = lease.annotations.contains_key(WANTED_BY);
        let is_wanted = self.writer.is_wanted();
        if is_ours && (!is_wanted || (is_asked_for && !is_called && self.has_had_its_chance())) {
            self.abstain_until = Instant::now() + LEASE_DURATION * u32::from(is_wanted);
            self.give_up(lease).await
        } else if is_wanted && !has_other_holder && Instant::now() >= self.abstain_until {
            self.hold(lease).await
        } else if has_other_holder && is_called && !is_asked_for && lease.version.is_some() {
            self.ask_for(lease).await
        } else {
            Ok(())
        }
    }

    fn is_ours(&self, lease: &Lease) -> bool {
        lease.holder.as_ref() == Some(&self.writer.cluster.identity)
    }

    fn is_called(&self) -> bool {
        let state = self.writer.state();
        state.open_calls > 0 || state.last_call.is_some_and(|at| at.elapsed() < UNCALLED)
    }

    /// A new holder has only just become ready, so nobody could have called it.
    fn has_had_its_chance(&self) -> bool {
        (self.writer.term()).is_none_or(|term| Instant::now() >= term.settled_at(UNCALLED))
    }

    /// Another process that may still believe that it holds the Lease.
    fn live_holder(&mut self, lease: &Lease) -> Option<String> {
        match lease.holder.clone().filter(|_| !self.is_ours(lease)) {
            Some(holder) => {
                let last_holder = self.seen.as_ref().map(|((holder, _), _)| holder);
                if last_holder != Some(&holder) && self.writer.is_wanted() {
                    info!(lease = %self.writer.lease_name(), %holder, "standing by: another provider holds the Lease");
                }
                let renewal = (holder, lease.renewed);
                self.seen.take_if(|(seen, _)| *seen != renewal);
                self.seen.get_or_insert((renewal, Instant::now()));
            }
            None if lease.version.is_some() => self.seen = None,
            None => {}
        }
        let ((holder, _), at) = self.seen.as_ref()?;
        (at.elapsed() < LEASE_DURATION).then(|| holder.clone())
    }

    async fn hold(&self, mut lease: Lease) -> Result<()> {
        let (began, name) = (Instant::now(), self.writer.lease_name());
        lease.holder = Some(self.writer.cluster.identity.clone());
        lease.renewed = Some(SystemTime::now());
        lease.annotations.remove(WANTED_BY);
        let unwritten = self.writer.state().unwritten_pins.clone();
        lease.annotations.extend(unwritten);
        if !self.api.write_lease(&name, &lease).await? {
            return Ok(());
        }
        self.writer.observe(Some(&lease));
        self.writer.update(|state| {
            state.valid_until = Some(began + RENEW_DEADLINE);
            if state.term.is_none() {
                info!(lease = %name, "took the Lease");
                state.begin_term(Term::after_another(Instant::now()));
                if !state.unwritten_pins.is_empty() {
                    self.writer.seat().wake.notify_one();
                }
            }
        });
        Ok(())
    }

    async fn ask_for(&self, mut lease: Lease) -> Result<()> {
        let identity = self.writer.cluster.identity.clone();
        lease.annotations.insert(WANTED_BY.to_owned(), identity);
        let name = self.writer.lease_name();
        self.api.write_lease(&name, &lease).await.map(drop)
    }

    async fn give_up(&self, mut lease: Lease) -> Result<()> {
        let name = self.writer.lease_name();
        self.writer.update(|state| state.term = None);
        lease.holder = None;
        if self.api.write_lease(&name, &lease).await? {
            info!(lease = %name, "gave up the Lease");
        }
        Ok(())
    }

    pub async fn release(&self) {
        if self.writer.update(|state| state.term.take()).is_none() {
            return;
        }
        let release = async {
            let name = self.writer.lease_name();
            // A standby's request may come between the read and the write.
            while let Some(lease) = self.api.lease(&name).await?.filter(|it| self.is_ours(it)) {
                self.give_up(lease).await?;
            }
            Ok::<_, Error>(())
        };
        // If this fails, the Lease runs out by itself.
        let _ = timeout(ROUND_INTERVAL, release).await;
    }
}
