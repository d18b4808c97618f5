//! Node groups made out of single machines: the I/O around the ledger.

mod ledger;
mod plan;
mod workers;

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use serde::de::IgnoredAny;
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
use super::{Activity, Backend, Group, Groups, Instance, NodeToDelete, faults};
use crate::{
    Context, Machine, Machines, Pacing, Result,
    cloud::{
        account::Account,
        catalog::RETRY_INTERVAL,
        client::{Client, OwnClient, Predecessor},
        leftovers::Sweeper,
        version::Version,
    },
    cluster::{Cluster, Writer},
    config::{self, Config},
    model::marks::Owner,
};

/// Reads that settle doubts get this long after each list. The rest wait for the next one.
const TIME_FOR_DOUBTS: Duration = Duration::from_secs(20);
/// Groups name their types, so only prices go out of date.
const CATALOG_MAX_AGE: Duration = Duration::from_secs(30 * 60);

pub(crate) struct MachineGroups<M: Machines> {
    pub client: OwnClient<M>,
    writer: Writer,
    plan: Mutex<Plan<M>>,
    ledger: Mutex<Ledger>,
    /// Wakes the workers, and the calls that wait for a delete.
    changed: watch::Sender<()>,
    polled: Notify,
    activity: Activity,
}

impl<M: Machines> MachineGroups<M> {
    /// `previous` is the provider's value in a process that a test has just "restarted".
    pub async fn load(
        version: &Arc<Version>,
        cluster: &Arc<Cluster>,
        previous: Option<&M>,
    ) -> Result<Self> {
        let (config, client) = connect(version, Predecessor::restarted(previous)).await?;
        let mut ledger = Ledger::new(&config.cluster, client.pacing().list_lag);
        ledger.set_bounds(plan::bounds(&config));
        ledger.zones = plan::zones(&config);
        Ok(Self {
            client: Arc::new(Mutex::new(client)),
            writer: cluster.writer(Owner::ClusterAutoscaler),
            ledger: Mutex::new(ledger),
            plan: Mutex::new(Plan::new(config, version.clone())),
            changed: watch::Sender::new(()),
            polled: Notify::new(),
            activity: Activity::default(),
        })
    }

    pub fn account(&self) -> Account<M> {
        self.account_with(self.client.lock().clone())
    }

    fn account_with(&self, client: Arc<Client<M>>) -> Account<M> {
        let writer = self.writer.clone();
        Account { client, writer }
    }

    /// The ledger, once it has dropped what it accepted in an earlier term.
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        let mut ledger = self.ledger.lock();
        ledger.set_term(self.writer.term());
        ledger
    }

    fn update<T>(&self, change: impl FnOnce(&mut Ledger, Instant) -> T) -> T {
        let result = change(&mut self.ledger(), Instant::now());
        self.changed.send_replace(());
        result
    }

    async fn read_catalog(&self) -> Result<()> {
        let waiting = self.plan.lock().take_wish_for_types();
        if let Some(client) = waiting {
            // The reloader reports the file until its types are there.
            let _ = self.account_with(client).types(RETRY_INTERVAL).await;
        }
        let (account, version) = (self.account(), self.version());
        let types = account.types(CATALOG_MAX_AGE).await?;
        self.plan.lock().set_types(types, &version);
        Ok(())
    }

    /// Apart from the lists, which a catalog that hangs would otherwise make stale.
    async fn keep_reading_catalog(&self) {
        loop {
            self.polled.notified().await;
            // Only the first read can fail: a later one is logged, and the old catalog kept.
            let _ = self.read_catalog().await;
        }
    }

    async fn keep_sweeping(&self) {
        let mut sweeper = Sweeper::default();
        loop {
            sleep(self.pacing().list_interval).await;
            sweeper
                .sweep_if_due(&self.account(), self.writer.cluster.uid())
                .await;
        }
    }

    /// Reports the strays among the machines, and drops those of another cluster of this name.
    fn keep_ours(&self, machines: &mut Vec<Machine>) {
        let (cluster, ledger) = (&self.writer.cluster, self.ledger.lock());
        cluster.report_strays("", machines, &|group| ledger.is_configured(group));
        machines.retain(|it| cluster.may_own(&it.id, &it.marks) || ledger.has_machine(&it.id));
    }

    async fn settle_doubt(&self, id: String) {
        let began = Instant::now();
        match self.account().get(&id).await {
            Ok(found) => self.update(|ledger, now| ledger.doubt_answered(&id, began, found, now)),
            Err(error) => {
                warn!(%id, "keeping an unlisted machine, which could not be read: {error}")
            }
        }
    }
}

async fn connect<M: Machines>(
    version: &Version,
    before: Predecessor<'_, M>,
) -> Result<(Config<M::Parameters>, Arc<Client<M>>)> {
    let (config, settings) = config::parse(version.path(), &version.bytes)?;
    let client = Client::of_machines(settings, version, Context::of(&config), before).await;
    let client = client.map_err(|error| error.during(version.path().display()))?;
    Ok((config, client))
}

#[tonic::async_trait]
impl<M: Machines> Backend for MachineGroups<M> {
    async fn reconfigure(&self, version: &Arc<Version>) -> Result<()> {
        let (old, waiting) = (
            self.account().client,
            self.plan.lock().waiting_client(version),
        );
        let (config, client) = match waiting {
            Some(client) => (
                config::parse::<IgnoredAny, _>(version.path(), &version.bytes)?.0,
                client,
            ),
            None => connect(version, Predecessor::Reloaded(&old)).await?,
        };
        let (bounds, zones) = (plan::bounds(&config), plan::zones(&config));
        let list_lag = client.pacing().list_lag;
        self.plan.lock().replace(config, version, &client)?;
        *self.client.lock() = client;
        self.update(|ledger, _| {
            (ledger.list_lag, ledger.zones) = (list_lag, zones);
            ledger.set_bounds(bounds);
        });
        self.activity.note();
        Ok(())
    }

    fn version(&self) -> Arc<Version> {
        self.plan.lock().version.clone()
    }

    fn can_have_groups(&self) -> bool {
        !self.version().config.node_groups.is_empty()
    }

    async fn poll(&self) -> Result<()> {
        if self.plan.lock().has_types() {
            self.polled.notify_one();
        } else {
            self.read_catalog().await?;
        }
        let began = Instant::now();
        let mut machines = self.account().list().await?;
        self.keep_ours(&mut machines.items);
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

    fn publish(&self) -> Arc<Groups> {
        let mut groups = self.plan.lock().publish();
        let mut ledger = self.ledger();
        ledger.publish();
        for id in ledger.snapshot.groups() {
            if !groups.by_id.contains_key(id) {
                let frozen = Arc::new(Group::frozen(id, ledger.snapshot.target(id)));
                (Arc::make_mut(&mut groups).by_id).insert(id.to_owned(), frozen);
            }
        }
        let zone_of = |group: &str| ledger.zone_of(group);
        faults::contain(&mut groups, &ledger.gaps, &ledger.snapshot, zone_of);
        groups
    }

    async fn work(&self, stop: &CancellationToken) {
        tokio::select! {
            biased;
            () = self.run_workers(stop) => {}
            () = self.keep_reading_catalog() => {}
            () = self.keep_sweeping() => {}
        }
    }

    fn misnamed(&self) -> Vec<String> {
        self.ledger.lock().misnamed()
    }

    fn pacing(&self) -> Pacing {
        self.client.lock().pacing()
    }

    fn next_list_at(&self, last: Instant) -> Instant {
        self.client.lock().next_list_at(last)
    }

    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn writer(&self) -> &Writer {
        &self.writer
    }

    fn awaited_list(&self) -> Option<Instant> {
        self.ledger().awaited_list()
    }

    fn group_of(&self, id: &str) -> Option<String> {
        self.ledger.lock().snapshot.group_of(id)
    }

    fn target(&self, group: &str) -> u32 {
        self.ledger.lock().snapshot.target(group)
    }

    fn instances(&self, group: &str) -> Vec<Instance> {
        self.ledger.lock().snapshot.instances(group)
    }

    async fn increase(&self, group: &Group, count: u32, _patience: Duration) -> Result<()> {
        self.update(|ledger, now| ledger.increase(group, count, now))
    }

    async fn decrease(&self, group: &Group, count: u32, _patience: Duration) -> Result<()> {
        self.update(|ledger, _| ledger.decrease(&group.id, count))
    }

    async fn delete(
        &self,
        group: &Group,
        nodes: &[NodeToDelete],
        patience: Duration,
    ) -> Result<()> {
        let mut changed = self.changed.subscribe();
        let keys = self.update(|ledger, now| ledger.delete(group, nodes, now))?;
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
