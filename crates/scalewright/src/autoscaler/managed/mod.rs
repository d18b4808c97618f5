//! Node groups that the cloud owns: the I/O around their ledgers.

mod aliases;
mod deletes;
mod ledger;
mod lists;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, btree_map::Entry},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::error;

use self::{aliases::Aliases, ledger::GroupLedger, writes::Job};
use super::{
    Activity, Backend, Group, Groups, Instance, NodeToDelete, Snapshot, group::Bounds,
    resolve::managed_group,
};
use crate::{
    Context, Error, ErrorKind, NoParameters, NodeGroup, NodeGroups, Pacing, Result,
    cloud::{
        account::Account,
        client::{Client, Predecessor},
        version::Version,
    },
    cluster::{Cluster, Stray, StrayReason, Term, Writer},
    config::{self, Config},
    model::marks::Owner,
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
    groups: Option<Arc<Groups>>,
    snapshot: Snapshot,
    aliases: Aliases,
    jobs: Vec<Job>,
    /// Problems already logged, so that each is reported once and not every loop.
    problems: BTreeSet<String>,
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
            groups: None,
            snapshot: Snapshot::default(),
            aliases: Aliases::default(),
            jobs: Vec::new(),
            problems: BTreeSet::new(),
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
    if let Some(join) = &config.join {
        let problem =
            "the cloud's own groups launch machines from their own templates: remove this block";
        return Err(ConfigError::new(path, join.line, "join", problem).into());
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

impl Known {
    fn exists(&self, id: &str) -> bool {
        self.tracked.contains_key(id) && !self.gone.contains(id)
    }

    /// The newest bounds. A group that has none may not grow.
    fn bounds(&self, group: &NodeGroup) -> Bounds {
        let entry = self.config.group(&group.id);
        let discovered = group.bounds.map(|(min, max)| Bounds { min, max });
        entry.map(Bounds::of).or(discovered).unwrap_or_default()
    }

    /// The groups that left the configuration with members, and that are not discovered either.
    fn frozen(&self) -> impl Iterator<Item = &NodeGroup> {
        let entries = self.config.node_groups.iter();
        let configured: HashSet<_> = entries.map(|entry| &entry.id).collect();
        let once_configured = self.tracked.values().filter(|it| it.was_configured);
        (once_configured.map(|tracked| tracked.ledger.latest())).filter(move |it| {
            self.exists(&it.id)
                && it.target > 0
                && it.bounds.is_none()
                && !configured.contains(&it.id)
        })
    }

    /// The groups to serve, and what is wrong with any. A group that was good stays as it was,
    /// unless it can do without the part that is wrong.
    fn resolve(&self) -> (Groups, Vec<ConfigError>) {
        let (mut groups, mut problems) = (Groups::new([], &self.config.gpu_label), Vec::new());
        let entries = self.config.node_groups.iter().enumerate();
        let entries: HashMap<_, _> = entries.map(|(index, entry)| (&entry.id, index)).collect();
        for (id, tracked) in self.tracked.iter().filter(|(id, _)| self.exists(id)) {
            let (index, managed) = (entries.get(id).copied(), tracked.ledger.latest());
            let group =
                managed_group(&self.config, index, managed).map(|group| group.map(Arc::new));
            let group = group.unwrap_or_else(|problem| {
                problems.push(problem);
                let untemplated = index.is_none().then(|| self.without_template(managed));
                untemplated
                    .flatten()
                    .or_else(|| self.groups.as_ref()?.by_id.get(id).cloned())
            });
            groups.by_id.extend(group.map(|group| (id.clone(), group)));
        }
        for managed in self.frozen() {
            let frozen = Arc::new(Group::frozen(&managed.id, managed.target));
            groups.by_id.insert(managed.id.clone(), frozen);
        }
        (groups, problems)
    }

    /// A discovered group that has members needs no template: the autoscaler copies one of its Nodes.
    fn without_template(&self, managed: &NodeGroup) -> Option<Arc<Group>> {
        let mut managed = (managed.target > 0).then(|| managed.clone())?;
        managed.instance_type = None;
        managed_group(&self.config, None, &managed)
            .ok()?
            .map(Arc::new)
    }

    fn missing_groups(&self) -> impl Iterator<Item = ConfigError> {
        let is_missing = |id: &String| self.asked.contains(id) && !self.exists(id);
        let entries = self.config.node_groups.iter().enumerate();
        entries
            .filter(move |(_, entry)| is_missing(&entry.id))
            .map(|(index, entry)| {
                let problem = format!(
                    "the cloud has no group `{}` that can be scaled: create it, or correct the ID",
                    entry.id
                );
                ConfigError::new(
                    &self.config.path,
                    entry.line,
                    format!("nodeGroups[{index}].id"),
                    problem,
                )
            })
    }
}

#[tonic::async_trait]
impl<G: NodeGroups> Backend for ManagedGroups<G> {
    async fn reconfigure(&self, version: &Arc<Version>) -> Result<()> {
        let old = self.client.lock().clone();
        let (config, client) = connect(version, Predecessor::Reloaded(&old)).await?;
        let mut state = self.state.lock();
        for (index, entry) in config.node_groups.iter().enumerate() {
            if let Some(tracked) = state.tracked.get(&entry.id) {
                managed_group(&config, Some(index), tracked.ledger.latest())?;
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
        let (listed, gone, named) = self.read_groups().await?;
        let mut state = self.state();
        let lag = self.pacing().list_lag;
        let settled_at = state.term.map_or(began, |term| term.settled_at(lag));
        for group in listed {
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
        let strays = state.frozen().flat_map(|group| {
            group.members.iter().map(|_| Stray {
                reason: StrayReason::GroupRemoved,
                group: group.id.clone(),
            })
        });
        self.writer.cluster.strays.report("groups", strays);
        Ok(())
    }

    fn publish(&self) -> Result<Arc<Groups>> {
        let state = &mut *self.state();
        let now = Instant::now();
        state
            .tracked
            .retain(|id, tracked| !state.gone.contains(id) || !tracked.ledger.is_at_rest(now));
        let (groups, mut problems) = state.resolve();
        problems.extend(state.missing_groups());
        // One bad group must not stop the others, unless there are no others.
        if state.groups.is_none() && groups.by_id.is_empty() && !problems.is_empty() {
            return Err(problems.swap_remove(0).into());
        }
        let problems: BTreeSet<_> = problems.iter().map(ToString::to_string).collect();
        for problem in problems.difference(&state.problems) {
            error!("a group cannot be served as described: {problem}");
        }
        state.problems = problems;

        (state.snapshot, state.aliases) = Default::default();
        let tracked = state.tracked.iter_mut();
        for (_, tracked) in tracked.filter(|(id, _)| !state.gone.contains(*id)) {
            tracked.ledger.publish();
            tracked.ledger.render(&mut state.snapshot);
            state.aliases.add(tracked.ledger.latest());
        }
        Ok(state.groups.insert(Arc::new(groups)).clone())
    }

    async fn work(&self, stop: &CancellationToken) {
        self.run_jobs(stop).await;
    }

    fn problems(&self) -> Vec<String> {
        self.state.lock().problems.iter().cloned().collect()
    }

    fn pacing(&self) -> Pacing {
        self.client.lock().pacing()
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
