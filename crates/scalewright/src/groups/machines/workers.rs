//! Carries out the ledger's creates and deletes, a bounded number at a time.

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{MachineFleet, ledger::Order};
use crate::{Error, ErrorKind, Machines, groups::roster::Key};

impl<M: Machines> MachineFleet<M> {
    /// After `stop`, creates under way are seen through and deletes are still sent. Unsent
    /// creates are dropped: the autoscaler asks again for what it still needs.
    pub(super) async fn run_workers(&self, stop: &CancellationToken) {
        // Separate limits, so that a long queue of creates never holds up a delete.
        let (mut creates, mut deletes) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut changed = self.changed.subscribe();
        loop {
            let (now, limit, stopping) = (
                Instant::now(),
                self.account.pacing().max_concurrency,
                stop.is_cancelled(),
            );
            // While the cloud holds us off, launches stay queued, where they can be cancelled.
            let held_until = self.account.held_until();
            let next_due = {
                let mut ledger = self.ledger.lock();
                let may_create = |under_way: usize| !stopping && under_way < limit;
                while now >= held_until
                    && may_create(creates.len())
                    && let Some(order) = ledger.take_launch(now)
                {
                    creates.push(self.create(order));
                }
                while deletes.len() < limit
                    && let Some((key, id)) = ledger.take_removal(now)
                {
                    deletes.push(self.remove(key, id));
                }
                if stopping && creates.is_empty() && ledger.unsent_removals().next().is_none() {
                    return;
                }
                let launch = ledger
                    .next_launch_due()
                    .filter(|_| may_create(creates.len()));
                let removal = ledger.next_removal_due().filter(|_| deletes.len() < limit);
                launch
                    .map(|due| due.max(held_until))
                    .into_iter()
                    .chain(removal)
                    .min()
            };
            tokio::select! {
                biased;
                Some(()) = deletes.next() => {}
                Some(()) = creates.next() => {}
                () = stop.cancelled(), if !stopping => {}
                () = sleep_until(next_due.unwrap_or(now)), if next_due.is_some() => {}
                _ = changed.changed() => {}
            }
        }
    }

    async fn create(&self, order: Order) {
        let Some(launch) = self.plan.lock().launch(&order) else {
            return self
                .update(|ledger, _| ledger.cancel(order.key, "its group left the configuration"));
        };
        let answer = self
            .account
            .call("create", self.account.cloud().create(&launch))
            .await;
        let answer = match (answer, &launch.join) {
            (Err(error), Some(join)) => Err(join.hide_token(error).await),
            (answer, _) => answer,
        };
        self.update(|ledger, now| ledger.create_answered(order.key, answer, now));
        self.activity.note();
    }

    /// Reads the machine first, every time: its marks may be gone, or its ID someone else's.
    async fn remove(&self, key: Key, id: String) {
        let began = Instant::now();
        let mut read = self.read_machine(&id).await;
        // The delete would have to wait, and the read would be old by the time that it went.
        if read.is_ok() && self.account.held_until() > Instant::now() {
            read = Err(Error::new(
                ErrorKind::RateLimited,
                "the cloud has asked for a pause",
            ));
        }
        let Some(machine) =
            self.update(|ledger, now| ledger.clear_to_delete(key, began, read, now))
        else {
            return;
        };
        let answer = self
            .account
            .call("delete", self.account.cloud().delete(&machine))
            .await;
        // A delete that keeps failing brings no news, and must not keep lists frequent.
        if answer.is_ok() {
            self.activity.note();
        }
        self.update(|ledger, now| ledger.delete_answered(key, answer, now));
    }
}
