//! Node groups made out of single machines: the I/O around the ledger.

mod ledger;
mod plan;
mod workers;

use std::{path::Path, sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use self::{
    ledger::{Ledger, Verdict},
    plan::Plan,
};
use super::{
    Activity, Fleet, Group, Groups, Instance, Victim, check_needs_no_restart, checked_pacing,
};
use crate::{Context, Machine, Machines, Pacing, Result, account::Account, config, join::Join};

/// Reads that settle doubts get this long after each list. The rest wait for the next one.
const TIME_FOR_DOUBTS: Duration = Duration::from_secs(20);

pub(crate) struct MachineFleet<M: Machines> {
    pub account: Arc<Account<M>>,
    plan: Mutex<Plan<M>>,
    ledger: Mutex<Ledger>,
    /// Wakes the workers, and the calls that wait for a delete.
    changed: watch::Sender<()>,
    surveyed: Notify,
    activity: Activity,
}

impl<M: Machines> MachineFleet<M> {
    /// `previous` is the client of a process that a test has just "restarted".
    pub async fn load(path: &Path, bytes: &[u8], previous: Option<&M>) -> Result<Self> {
        let (config, settings) = config::parse::<M::Settings, M::Parameters>(path, bytes)?;
        let (pacing, context) = (checked_pacing(&config, M::pacing())?, Context::of(&config));
        let join = Join::load(&config).await?;
        let cloud = match previous {
            Some(previous) => previous.reconnect(settings, &context).await,
            None => M::connect(settings, &context).await,
        };
        let cloud = cloud.map_err(|error| error.during(path.display()))?;
        Ok(Self {
            account: Arc::new(Account::new(cloud, pacing)),
            ledger: Mutex::new(Ledger::new(&config.cluster, pacing.list_lag)),
            plan: Mutex::new(Plan::new(config, join)),
            changed: watch::Sender::new(()),
            surveyed: Notify::new(),
            activity: Activity::default(),
        })
    }

    fn update<T>(&self, change: impl FnOnce(&mut Ledger, Instant) -> T) -> T {
        let result = change(&mut self.ledger.lock(), Instant::now());
        self.changed.send_replace(());
        result
    }

    async fn read_catalog(&self) -> Result<()> {
        let Some(cloud) = self
            .plan
            .lock()
            .catalog_wanted(&self.account, Instant::now())
        else {
            return Ok(());
        };
        let read = self.account.call("catalog", cloud.catalog()).await;
        self.plan.lock().catalog_answered(read, Instant::now())
    }

    /// Apart from the lists, which a catalogue that hangs would otherwise make stale.
    async fn keep_reading_catalog(&self) {
        loop {
            self.surveyed.notified().await;
            // Only the first read can fail: a later one is logged, and the old catalogue kept.
            let _ = self.read_catalog().await;
        }
    }

    async fn read_machine(&self, id: &str) -> Result<Option<Machine>> {
        self.account.call("get", self.account.cloud().get(id)).await
    }

    async fn settle_doubt(&self, id: String) {
        let began = Instant::now();
        match self.read_machine(&id).await {
            Ok(found) => self.update(|ledger, now| ledger.doubt_answered(&id, began, found, now)),
            Err(error) => {
                warn!(%id, "keeping an unlisted machine, which could not be read: {error}")
            }
        }
    }
}

#[tonic::async_trait]
impl<M: Machines> Fleet for MachineFleet<M> {
    async fn reconfigure(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let (config, settings) = config::parse::<M::Settings, M::Parameters>(path, bytes)?;
        check_needs_no_restart(self.plan.lock().config(), &config)?;
        let (pacing, context) = (checked_pacing(&config, M::pacing())?, Context::of(&config));
        let join = Join::load(&config).await?;
        let cloud = self.account.cloud().reconnect(settings, &context).await;
        let cloud = Arc::new(cloud.map_err(|error| error.during(path.display()))?);

        let retired = self.plan.lock().replace(config, join, &cloud)?;
        self.account.replace(cloud, pacing);
        self.update(|ledger, _| {
            ledger.list_lag = pacing.list_lag;
            retired.iter().for_each(|group| ledger.retire(group));
        });
        Ok(())
    }

    async fn other_files_changed(&self) -> bool {
        let Some(join) = self.plan.lock().join() else {
            return false;
        };
        join.is_outdated().await
    }

    async fn check_launches(&self) -> Result<()> {
        let Some(join) = self.plan.lock().join() else {
            return Ok(());
        };
        join.token()
            .await
            .map(drop)
            .map_err(|error| error.during("every launch would fail"))
    }

    async fn survey(&self) -> Result<()> {
        if self.plan.lock().has_catalog() {
            self.surveyed.notify_one();
        } else {
            let read = self.read_catalog().await;
            read.map_err(|error| error.during("reading the catalogue"))?;
        }
        let began = Instant::now();
        let machines = self.account.call("list", self.account.cloud().list()).await;
        let machines = machines.map_err(|error| error.during("listing machines"))?;
        let mut doubts = self.update(|ledger, now| ledger.listed(began, machines, now));
        // Shuffled, so that reads which hang cannot starve the same others each time.
        fastrand::shuffle(&mut doubts);
        let reads = stream::iter(doubts)
            .for_each_concurrent(self.pacing().max_concurrency, |id| self.settle_doubt(id));
        tokio::select! {
            biased;
            () = reads => {}
            () = sleep(TIME_FOR_DOUBTS) => {}
        }
        Ok(())
    }

    fn publish(&self) -> Result<Arc<Groups>> {
        let groups = self.plan.lock().publish()?;
        self.ledger.lock().publish();
        Ok(groups)
    }

    async fn work(&self, stop: &CancellationToken) {
        tokio::select! {
            biased;
            () = self.run_workers(stop) => {}
            () = self.keep_reading_catalog() => {}
        }
    }

    fn problems(&self) -> Vec<String> {
        self.ledger.lock().misnamed()
    }

    fn pacing(&self) -> Pacing {
        self.account.pacing()
    }

    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn group_of(&self, id: &str) -> Option<String> {
        self.ledger.lock().roster.group_of(id)
    }

    fn target(&self, group: &str) -> u32 {
        self.ledger.lock().roster.target(group)
    }

    fn instances(&self, group: &str) -> Vec<Instance> {
        self.ledger.lock().roster.instances(group)
    }

    async fn increase(&self, group: &Group, count: u32, _patience: Duration) -> Result<()> {
        self.update(|ledger, now| ledger.increase(group, count, now))
    }

    async fn decrease(&self, group: &Group, count: u32, _patience: Duration) -> Result<()> {
        self.update(|ledger, _| ledger.decrease(&group.id, count))
    }

    async fn delete(&self, group: &Group, victims: &[Victim], patience: Duration) -> Result<()> {
        let mut changed = self.changed.subscribe();
        let keys = self.update(|ledger, now| ledger.delete(group, victims, now))?;
        let verdict = async {
            loop {
                if let Verdict::Settled(result) = self.ledger.lock().verdict(&keys) {
                    return result;
                }
                // The sender lives as long as `self`, so this cannot fail.
                let _ = changed.changed().await;
            }
        };
        timeout(patience, verdict)
            .await
            .unwrap_or_else(|_| self.update(|ledger, _| ledger.promise(&keys)))
    }
}
