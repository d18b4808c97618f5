//! Node groups that the cloud owns: the I/O around their ledgers.

mod aliases;
mod deletes;
mod ledger;
mod lists;
mod served;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet, btree_map::Entry},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use self::{aliases::Aliases, ledger::GroupLedger, lists::Round, writes::Job};
use super::{
    Activity, Backend, Group, Groups, Instance, NodeToDelete, Snapshot, faults,
    resolve::managed_group,
};
use crate::{
    Context, Error, ErrorKind, NoParameters, NodeGroups, Pacing, Result,
    cloud::{
        account::Account,
        client::{Client, Predecessor},
        parts::Gaps,
        version::Version,
    },
    cluster::{Cluster, Stray, StrayReason, Term, Writer},
    config::{self, Config},
    model::{labels::TopologyKeys, marks::Owner},
    yaml::ConfigError,
};

pub(crate) struct ManagedGroups<G> {
    client: Mutex<Arc<Client<G>>>,
    writer: Writer,
    state: Mutex<Known>,
    jobs_waiting: Notify,
    activity: Activity,
}

struct Known {
    config: Config<NoParameters>,
    version: Arc<Version>,
    /// The last term that the ledgers have been told of.
    term: Option<Term>,
    tracked: BTreeMap<String, Tracked>,
    /// Groups that the cloud says are gone. They are served until the next Refresh, and tracked
    /// until our writes to them are over, in case they return.
    gone: BTreeSet<String>,
    /// The IDs that the last good list was asked for.
    asked: HashSet<String>,
    /// What it lacked.
    gaps: Gaps,
    /// As last resolved, before any fault changed their bounds.
    groups: Option<Arc<Groups>>,
    snapshot: Snapshot,
    aliases: Aliases,
    jobs: Vec<Job>,
}

struct Tracked {
    ledger: GroupLedger,
    /// Held by the one write that is talking to the cloud about this group.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Whether it has been in the configuration. Such a group is frozen when it leaves.
    was_configured: bool,
    /// Whether a member has had a Node in this cluster.
    has_had_node: bool,
    /// Whether this process raised its target from zero, and so asked for every member.
    was_grown_from_zero: bool,
}

impl<G: NodeGroups> ManagedGroups<G> {
    const TOPOLOGY_KEYS: TopologyKeys = TopologyKeys {
        zone: G::ZONE_LABELS,
        region: G::REGION_LABELS,
    };

    /// `previous` is the provider's value in a process that a test has just "restarted".
    pub async fn load(
        version: &Arc<Version>,
        cluster: &Arc<Cluster>,
        previous: Option<&G>,
    ) -> Result<Self> {
        let (config, client) = connect(version, Predecessor::restarted(previous)).await?;
        let state = Known {
            config,
            version: version.clone(),
            term: None,
            tracked: BTreeMap::new(),
            gone: BTreeSet::new(),
            asked: HashSet::new(),
            gaps: Gaps::default(),
            groups: None,
            snapshot: Snapshot::default(),
            aliases: Aliases::default(),
            jobs: Vec::new(),
        };
        Ok(Self {
            client: Mutex::new(client),
            writer: cluster.writer(Owner::ClusterAutoscaler),
            state: Mutex::new(state),
            jobs_waiting: Notify::new(),
            activity: Activity::default(),
        })
    }

    pub fn account(&self) -> Account<G> {
        Account {
            client: self.client.lock().clone(),
            writer: self.writer.clone(),
        }
    }

    /// The state, once its ledgers know that another process may have written.
    fn state(&self) -> MutexGuard<'_, Known> {
        let mut state = self.state.lock();
        if let Some(term) = self.writer.term().filter(|term| state.term != Some(*term)) {
            state.term = Some(term);
            let settled_at = term.settled_at(self.pacing().list_lag);
            for tracked in state.tracked.values_mut() {
                tracked.ledger.unsettle(settled_at);
            }
        }
        state
    }

    /// Changes a group's ledger by our own work, which shows at once.
    fn update<T>(&self, group: &str, change: impl FnOnce(&mut GroupLedger) -> T) -> Result<T> {
        let Known {
            tracked,
            snapshot,
            groups,
            ..
        } = &mut *self.state();
        let ledger = &mut tracked
            .get_mut(group)
            .ok_or_else(|| vanished(group))?
            .ledger;
        let result = change(ledger);
        // The old members of a group that is no longer served may be another group's by now.
        if groups
            .as_ref()
            .is_some_and(|groups| groups.by_id.contains_key(group))
        {
            ledger.render(snapshot);
        }
        Ok(result)
    }
}

async fn connect<G: NodeGroups>(
    version: &Version,
    before: Predecessor<'_, G>,
) -> Result<(Config<NoParameters>, Arc<Client<G>>)> {
    let path = version.path();
    let (config, settings) = config::parse_managed(path, &version.bytes)?;
    if let Some(join) = config.join_blocks().next() {
        let problem =
            "the cloud's own groups launch machines from their own templates: remove this block";
        return Err(ConfigError::new(path, join.line, &join.key, problem).into());
    }
    if let Some(entry) = config.node_groups.iter().find(|it| it.is_from_zones) {
        let problem = "the cloud's own groups each have their zone: give each an entry of its own";
        return Err(entry.mistake(path, "zones", problem).into());
    }
    let client = Client::of_node_groups(settings, version, Context::of(&config), before).await;
    Ok((
        config,
        client.map_err(|error| error.during(path.display()))?,
    ))
}

fn vanished(group: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("the cloud no longer has the group {group}"),
    )
}

#[tonic::async_trait]
impl<G: NodeGroups> Backend for ManagedGroups<G> {
    async fn reconfigure(&self, version: &Arc<Version>) -> Result<()> {
        let old = self.client.lock().clone();
        let (config, client) = connect(version, Predecessor::Reloaded(&old)).await?;
        let mut state = self.state.lock();
        let entries = config.node_groups.iter();
        for tracked in entries.filter_map(|entry| state.tracked.get(&entry.id)) {
            let under =
                |config| managed_group(config, tracked.ledger.latest(), Self::TOPOLOGY_KEYS);
            // A group that was at fault before must not hold up a change to the others.
            if under(&state.config).is_ok() {
                under(&config)?;
            }
        }
        (state.config, state.version) = (config, version.clone());
        *self.client.lock() = client;
        self.activity.note();
        Ok(())
    }

    fn version(&self) -> Arc<Version> {
        self.state.lock().version.clone()
    }

    fn can_have_groups(&self) -> bool {
        !self.version().config.node_groups.is_empty() || self.account().cloud().discovers()
    }

    async fn poll(&self) -> Result<()> {
        let began = Instant::now();
        let Round { read, gone, named } = self.read_groups().await?;
        let mut state = self.state();
        let lag = self.pacing().list_lag;
        let settled_at = state.term.map_or(began, |term| term.settled_at(lag));
        for group in read.items {
            let (was_configured, has_node) = (named.contains(&group.id), self.has_node(&group));
            let tracked = match state.tracked.entry(group.id.clone()) {
                Entry::Vacant(new) => new.insert(Tracked {
                    ledger: GroupLedger::new(began, group, settled_at),
                    turn: Arc::default(),
                    was_configured: false,
                    has_had_node: false,
                    was_grown_from_zero: false,
                }),
                Entry::Occupied(mut known) => {
                    known.get_mut().ledger.heard(began, group);
                    known.into_mut()
                }
            };
            tracked.was_configured |= was_configured;
            tracked.has_had_node |= has_node;
        }
        (state.gone, state.asked) = (gone, named);
        state.gaps.update(read.gaps);
        let strays = state.frozen().flat_map(|group| {
            group.members.iter().map(|_| Stray {
                reason: StrayReason::GroupRemoved,
                group: group.id.clone(),
            })
        });
        self.writer.cluster.strays.report("groups", strays);
        Ok(())
    }

    fn publish(&self) -> Arc<Groups> {
        let state = &mut *self.state();
        let now = Instant::now();
        state
            .tracked
            .retain(|id, tracked| !state.gone.contains(id) || !tracked.ledger.is_at_rest(now));
        let groups = state.resolve(Self::TOPOLOGY_KEYS);
        (state.snapshot, state.aliases) = Default::default();
        let tracked = state.tracked.iter_mut();
        for (_, tracked) in tracked.filter(|(id, _)| !state.gone.contains(*id)) {
            tracked.ledger.publish();
            tracked.ledger.render(&mut state.snapshot);
            state.aliases.add(tracked.ledger.latest());
        }
        let mut groups = state.groups.insert(Arc::new(groups)).clone();
        faults::contain(&mut groups, &state.gaps, &state.snapshot, |id| {
            state.zone_of(id)
        });
        groups
    }

    async fn work(&self, stop: &CancellationToken) {
        self.run_jobs(stop).await;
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

    fn identify(&self, provider_id: &str, annotations: &BTreeMap<String, String>) -> String {
        if self.group_of(provider_id).is_some() {
            return provider_id.to_owned();
        }
        let alias = self.account().cloud().alias_of(annotations);
        let state = self.state.lock();
        let member = alias.and_then(|alias| state.aliases.member_for_node(&alias, provider_id));
        member.unwrap_or(provider_id).to_owned()
    }

    fn group_of(&self, id: &str) -> Option<String> {
        let state = self.state.lock();
        let by_alias = || state.aliases.group_of(id).map(str::to_owned);
        state.snapshot.group_of(id).or_else(by_alias)
    }

    fn target(&self, group: &str) -> u32 {
        self.state.lock().snapshot.target(group)
    }

    fn instances(&self, group: &str) -> Vec<Instance> {
        self.state.lock().snapshot.instances(group)
    }

    async fn increase(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let term = self.writer.check()?;
        let writes = self.update(&group.id, |ledger| ledger.increase(group, count))??;
        self.submit(&group.id, writes, term, patience).await
    }

    async fn decrease(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let term = self.writer.check()?;
        let writes = self.update(&group.id, |ledger| ledger.decrease(count))??;
        self.submit(&group.id, writes, term, patience).await
    }

    async fn delete(
        &self,
        group: &Group,
        nodes: &[NodeToDelete],
        patience: Duration,
    ) -> Result<()> {
        let term = self.writer.check()?;
        let (lag, now) = (self.pacing().list_lag, Instant::now());
        let delete = |ledger: &mut GroupLedger| ledger.delete(group, nodes, lag, now, patience);
        let writes = self.update(&group.id, delete)??;
        self.submit(&group.id, writes, term, patience).await
    }
}
