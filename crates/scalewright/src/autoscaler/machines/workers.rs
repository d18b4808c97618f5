//! Carries out the ledger's creates and deletes, a bounded number at a time.

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{MachineGroups, ledger::Order};
use crate::{
    Machine, Machines, Result, autoscaler::snapshot::Key, cloud::machine_calls::Deleted,
    cluster::Deletion,
};

impl<M: Machines> MachineGroups<M> {
    /// After `stop`, creates under way are seen through and deletes are still sent. Unsent
    /// creates are dropped: the autoscaler asks again for what it still needs.
    pub(super) async fn run_workers(&self, stop: &CancellationToken) {
        // Separate limits, so that a long queue of creates never holds up a delete.
        let (mut creates, mut deletes) = (FuturesUnordered::new(), FuturesUnordered::new());
        let (mut changed, mut lease_changes) = (self.changed.subscribe(), self.writer.changes());
        loop {
            let account = self.account();
            let (now, limit, stopping) = (
                Instant::now(),
                account.pacing().max_concurrency,
                stop.is_cancelled(),
            );
            // While they could not be sent, launches stay queued, where they can be cancelled.
            let held_until = account.held_until();
            let may_write = self.writer.check().is_ok() && self.writer.check_account().is_ok();
            let next_due = {
                let mut ledger = self.ledger();
                let may_create = |under_way: usize| may_write && !stopping && under_way < limit;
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
                _ = lease_changes.changed() => {}
            }
        }
    }

    async fn create(&self, order: Order) {
        let Some(launch) = self.plan.lock().launch(&order, &self.writer.cluster) else {
            return self
                .update(|ledger, _| ledger.cancel(order.key, "its group can no longer grow"));
        };
        let answer = self.account().create(&launch).await;
        self.update(|ledger, now| ledger.create_answered(order.key, launch.zone, answer, now));
        self.activity.note();
    }

    /// Reads the machine first, every time: its marks may be gone, or its ID someone else's.
    async fn remove(&self, key: Key, id: String) {
        // The autoscaler repeats a refused delete in every loop, which must cost the cloud nothing.
        let untried = self.ledger.lock().untried_removal(key);
        if let Some(machine) = &untried
            && let Err(error) = self.ask_cluster(key, machine).await
        {
            return self.update(|ledger, now| ledger.delete_not_sent(key, error, now));
        }
        let (account, began) = (self.account(), Instant::now());
        let read = account.get(&id).await;
        // This refusal is the kit's, and must not be reported as the cloud's.
        if let (Some(_), Err(error)) = (untried, self.writer.check_account()) {
            return self.update(|ledger, now| ledger.delete_not_sent(key, error, now));
        }
        let read = read.and_then(|found| account.check_not_held().map(|()| found));
        let Some(machine) =
            self.update(|ledger, now| ledger.clear_to_delete(key, began, read, now))
        else {
            return;
        };
        let answer = match account
            .delete(&machine, || self.ask_cluster(key, &machine))
            .await
        {
            Deleted::Answered(answer) => answer,
            Deleted::NotSent(error) => {
                return self.update(|ledger, now| ledger.delete_not_sent(key, error, now));
            }
        };
        // A delete that keeps failing brings no news, and must not keep lists frequent.
        if answer.is_ok() {
            self.activity.note();
        }
        self.update(|ledger, now| ledger.delete_answered(key, answer, now));
    }

    async fn ask_cluster(&self, key: Key, machine: &Machine) -> Result<()> {
        let (cluster, was_launched_here) = (&self.writer.cluster, self.ledger.lock().launched(key));
        let deletion = Deletion {
            id: &machine.id,
            name: &machine.name,
            is_proven_ours: cluster.is_named_by(&machine.marks),
            was_launched_here,
            running: &|| self.ledger.lock().running(),
        };
        cluster.check_delete(&deletion).await
    }
}
