//! Carries out writes to the cloud's groups, detached from the calls that asked for them.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::{
    ManagedGroups,
    ledger::{Effect, GroupLedger, Write},
    vanished,
};
use crate::{
    Change, Error, ErrorKind, NodeGroup, NodeGroups, Result,
    autoscaler::NodeToDelete,
    cluster::{Term, recheck},
    model::pacing::backoff,
};

/// Tries of a change that may have been made. Other writes to the group wait meanwhile, so it is few.
const MOST_ATTEMPTS: u32 = 5;
/// Fresh starts of a grow or cancel that had no effect, not counting those that met a rate limit.
/// A removal goes on until it is done, or is called off.
const MOST_ROUNDS: u32 = 8;

pub(super) struct Job {
    group: String,
    write: Write,
    /// The term in which the write was accepted. It is sent in no other.
    term: Term,
    caller: oneshot::Sender<Result<()>>,
}

/// What the earlier rounds of a write have left behind.
#[derive(Default)]
struct History {
    may_have_acted: bool,
    /// Why a node was spared.
    refusal: Option<Error>,
}

impl<G: NodeGroups> ManagedGroups<G> {
    /// Queues writes and waits for the cloud's answers, so that a refusal reaches the autoscaler.
    pub(super) async fn submit(
        &self,
        group: &str,
        writes: Vec<Write>,
        term: Term,
        patience: Duration,
    ) -> Result<()> {
        let deadline = Instant::now() + patience;
        let mut answers = Vec::new();
        for write in writes {
            let (caller, answer) = oneshot::channel();
            self.state.lock().jobs.push(Job {
                group: group.to_owned(),
                write,
                term,
                caller,
            });
            answers.push(answer);
        }
        self.jobs_waiting.notify_one();
        // The write cannot even start in time, so there is no refusal to wait for.
        if self
            .update(group, |ledger| ledger.readable_at())?
            .is_some_and(|at| at >= deadline)
        {
            return Ok(());
        }
        for answer in answers {
            if let Ok(Ok(Err(refusal))) = timeout_at(deadline, answer).await {
                return Err(refusal);
            }
        }
        Ok(())
    }

    pub(super) async fn run_jobs(&self, stop: &CancellationToken) {
        let mut running = FuturesUnordered::new();
        loop {
            let (jobs, stopping) = (
                std::mem::take(&mut self.state.lock().jobs),
                stop.is_cancelled(),
            );
            running.extend(jobs.into_iter().map(|job| self.run_job(job)));
            if stopping && running.is_empty() {
                return;
            }
            tokio::select! {
                biased;
                Some(()) = running.next() => {}
                () = self.jobs_waiting.notified() => {}
                () = stop.cancelled(), if !stopping => {}
            }
        }
    }

    async fn run_job(
        &self,
        Job {
            group,
            mut write,
            term,
            caller,
        }: Job,
    ) {
        let (mut rounds, mut history) = (0u32, History::default());
        let outcome = loop {
            let round = self.round(&group, &mut write, term, &mut history).await;
            let Err(Failure { error, uncertain }) = round else {
                break Ok(());
            };
            rounds = rounds.saturating_add((error.kind() != ErrorKind::RateLimited).into());
            history.may_have_acted |= uncertain;
            let again = match write {
                _ if self.state.lock().gone.contains(&group)
                    || self.writer.term() != Some(term) =>
                {
                    false
                }
                // Once the call has ended, the autoscaler may believe that the node is going.
                Write::Remove(ref nodes) => {
                    let repeated = self.update(&group, |ledger| ledger.is_binding(nodes));
                    error.kind().is_retried()
                        || history.may_have_acted
                        || caller.is_closed()
                        || repeated == Ok(true)
                }
                // A fresh token would repeat a change that may have been made.
                _ => error.kind().is_retried() && !uncertain && rounds < MOST_ROUNDS,
            };
            if !again {
                error!(%group, "a change to the group failed, so its target is the cloud's again: {error}");
                break Err(error);
            }
            warn!(%group, "a change to the group will be tried again: {error}");
            sleep(backoff(rounds)).await;
        };
        // A ledger outlives its writes, and a call that has ended needs no answer.
        let _ = self.update(&group, |ledger| {
            ledger.finish(&write, outcome.is_ok(), Instant::now());
            if let (Write::Grow(count), Err(error)) = (&write, &outcome)
                && caller.is_closed()
            {
                ledger.report_late_failure(*count, error);
            }
        });
        let _ = caller.send(outcome.and(history.refusal.map_or(Ok(()), Err)));
    }

    /// Takes the group's turn, reads it, and sends one change.
    async fn round(
        &self,
        group: &str,
        write: &mut Write,
        term: Term,
        history: &mut History,
    ) -> Result<(), Failure> {
        let turn = self
            .state
            .lock()
            .tracked
            .get(group)
            .map(|tracked| tracked.turn.clone());
        let _turn = turn.ok_or_else(|| vanished(group))?.lock_owned().await;
        if let Some(at) = self.update(group, |ledger| ledger.readable_at())? {
            sleep_until(at).await;
        }
        self.writer.check_term(term)?;
        let (account, began) = (self.account(), Instant::now());
        let fresh = account.read("get", account.cloud().get(group)).await?;
        let fresh = fresh.ok_or_else(|| vanished(group))?;
        if let Write::Remove(nodes) = write {
            self.spare_needed(nodes, began, &fresh, history).await?;
        }
        account.check_not_held()?;
        let bounds = self.state.lock().bounds(&fresh);
        let begin = |ledger: &mut GroupLedger| {
            let change = ledger.begin(write, began, &fresh, bounds);
            // One that was spared just now is another call's to remove, if it is named again.
            if let Write::Remove(nodes) = write {
                let doomed = HashSet::<_>::from_iter(ledger.doomed(nodes));
                nodes.retain(|node| doomed.contains(&node.id));
            }
            change
        };
        let Some(change) = self.update(group, begin)?? else {
            return Ok(());
        };

        let answer = self.send(write, &change, &fresh).await;
        let uncertain = answer.as_ref().is_err_and(|failure| failure.uncertain);
        let effect = if answer.is_ok() {
            Effect::Done
        } else if uncertain {
            Effect::Unknown
        } else {
            Effect::None
        };
        let lag = account.pacing().list_lag;
        self.update(group, |ledger| {
            ledger.sent(write, &change, effect, lag, Instant::now())
        })?;
        if effect != Effect::None {
            self.activity.note();
            if let Some(tracked) = self.state.lock().tracked.get_mut(group) {
                let from_zero = matches!(write, Write::Grow(_)) && change.target == change.count;
                tracked.was_grown_from_zero |= from_zero;
            }
        }
        answer.inspect(|()| log(write, &change))
    }

    /// Takes out of a removal the members that the cluster or the group's minimum needs. They
    /// leave it for good, since another call can name one again, and that call's job must check it.
    async fn spare_needed(
        &self,
        nodes: &mut Vec<NodeToDelete>,
        began: Instant,
        fresh: &NodeGroup,
        history: &mut History,
    ) -> Result<()> {
        let group = &fresh.id;
        let doomed = self.update(group, |ledger| ledger.doomed(nodes))?;
        let mut needed = self.ask_cluster(fresh, &doomed).await?;
        let bounds = self.state.lock().bounds(fresh);
        self.update(group, |ledger| {
            needed.iter().for_each(|(id, _)| ledger.spare(id));
            // An earlier try may have lowered the target for these very members.
            if !history.may_have_acted {
                needed.extend(ledger.below_minimum(nodes, began, fresh, bounds));
                needed.iter().for_each(|(id, _)| ledger.spare(id));
            }
        })?;
        let mut cleared = HashSet::<_>::from_iter(doomed);
        for (id, why) in needed {
            cleared.remove(&id);
            warn!(%group, %id, "called off a delete, so the machine is listed again: {why}");
            history.refusal.get_or_insert(why);
        }
        nodes.retain(|node| cleared.contains(&node.id));
        Ok(())
    }

    /// Fails unless the cluster can do without every member that a change names.
    async fn check_removal(&self, fresh: &NodeGroup, change: &Change) -> Result<()> {
        let mut refusals = self.ask_cluster(fresh, &change.members).await?;
        refusals.pop().map_or(Ok(()), |(_, why)| Err(why))
    }

    async fn send(&self, write: &Write, change: &Change, fresh: &NodeGroup) -> Result<(), Failure> {
        let (mut attempts, mut uncertain, term) = (0, false, self.writer.term());
        loop {
            let account = self.account();
            let cloud = account.cloud();
            let answer = match write {
                Write::Grow(_) => account.write("grow", cloud.grow(change)).await,
                Write::Cancel(..) => account.write("cancel", cloud.cancel(change)).await,
                Write::Remove(_) => {
                    let remove = account.write("remove", cloud.remove(change));
                    recheck::guard(|| self.check_removal(fresh, change), remove).await
                }
            };
            let Err(error) = answer else { return Ok(()) };
            attempts += 1;
            uncertain |= error.kind() == ErrorKind::OutcomeUnknown;
            // A change that had no effect starts afresh, since the group may change in the wait.
            if !uncertain || !error.kind().is_retried() || attempts == MOST_ATTEMPTS {
                return Err(Failure { error, uncertain });
            }
            warn!(group = %change.group, "sending a change again with the same token: {error}");
            sleep(backoff(attempts)).await;
            sleep_until(account.held_until()).await;
            // Pods may have come back meanwhile. The next round sorts the members out.
            if self.check_removal(fresh, change).await.is_err() || self.writer.term() != term {
                return Err(Failure { error, uncertain });
            }
        }
    }
}

struct Failure {
    error: Error,
    /// Whether the cloud may have made the change all the same.
    uncertain: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            uncertain: false,
        }
    }
}

fn log(
    write: &Write,
    Change {
        group,
        count,
        target,
        members,
        ..
    }: &Change,
) {
    match write {
        Write::Grow(_) => {
            info!(%group, count, target, why = "Cluster Autoscaler raised the target", "grew the group")
        }
        Write::Cancel(..) => info!(%group, count, target, "cancelled members that have no machine"),
        Write::Remove(nodes) => {
            let members: HashSet<_> = members.iter().collect();
            for node in nodes.iter().filter(|node| members.contains(&node.id)) {
                info!(%group, id = %node.id, why = node.reason.explain(), "removed a member");
            }
        }
    }
}
