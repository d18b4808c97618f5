//! Node groups that the cloud owns: the I/O around their ledgers.

mod aliases;
mod ledger;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::error;

use self::{aliases::Aliases, ledger::GroupLedger, writes::Job};
use super::{
    Activity, Fleet, Group, Groups, Instance, Roster, Victim, check_needs_no_restart,
    checked_pacing, resolve::native_group,
};
use crate::{
    Context, Error, ErrorKind, NoParameters, NodeGroup, NodeGroups, Pacing, Result,
    account::Account,
    config::{self, Config, ConfigError},
};

pub(crate) struct NativeFleet<G> {
    pub account: Account<G>,
    state: Mutex<FleetState>,
    started: Instant,
    jobs_waiting: Notify,
    activity: Activity,
}

struct FleetState {
    config: Config<NoParameters>,
    tracked: BTreeMap<String, Tracked>,
    /// Groups that the cloud says are gone. They are served until the next Refresh, and tracked
    /// until our writes to them are over, in case they return.
    gone: BTreeSet<String>,
    /// The IDs that the last good list was asked for.
    asked: HashSet<String>,
    groups: Option<Arc<Groups>>,
    roster: Roster,
    aliases: Aliases,
    jobs: Vec<Job>,
    /// Problems already logged, so that each is reported once and not every loop.
    problems: BTreeSet<String>,
}

struct Tracked {
    ledger: GroupLedger,
    /// Held by the one write that is talking to the cloud about this group.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl<G: NodeGroups> NativeFleet<G> {
    /// `previous` is the client of a process that a test has just "restarted".
    pub async fn load(path: &Path, bytes: &[u8], previous: Option<&G>) -> Result<Self> {
        let (config, settings) = parse::<G>(path, bytes)?;
        let (pacing, context) = (checked_pacing(&config, G::pacing())?, Context::of(&config));
        let cloud = match previous {
            Some(previous) => previous.reconnect(settings, &context).await,
            None => G::connect(settings, &context).await,
        };
        let state = FleetState {
            config,
            tracked: BTreeMap::new(),
            gone: BTreeSet::new(),
            asked: HashSet::new(),
            groups: None,
            roster: Roster::default(),
            aliases: Aliases::default(),
            jobs: Vec::new(),
            problems: BTreeSet::new(),
        };
        Ok(Self {
            account: Account::new(cloud.map_err(|error| error.during(path.display()))?, pacing),
            state: Mutex::new(state),
            started: Instant::now(),
            jobs_waiting: Notify::new(),
            activity: Activity::default(),
        })
    }

    /// Changes a group's ledger by our own work, which shows at once.
    fn update<T>(&self, group: &str, change: impl FnOnce(&mut GroupLedger) -> T) -> Result<T> {
        let FleetState {
            tracked,
            roster,
            groups,
            ..
        } = &mut *self.state.lock();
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
            ledger.render(roster);
        }
        Ok(result)
    }
}

fn parse<G: NodeGroups>(path: &Path, bytes: &[u8]) -> Result<(Config<NoParameters>, G::Settings)> {
    let (config, settings) = config::parse_native(path, bytes)?;
    if let Some(join) = &config.join {
        let problem =
            "the cloud's own groups launch machines from their own templates: remove this block";
        return Err(ConfigError::new(path, join.line, "join", problem).into());
    }
    Ok((config, settings))
}

fn vanished(group: &str) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("the cloud no longer has the group {group}"),
    )
}

impl FleetState {
    fn exists(&self, id: &str) -> bool {
        self.tracked.contains_key(id) && !self.gone.contains(id)
    }

    /// The groups to serve, and what is wrong with any. A group that was good stays as it was,
    /// unless it can do without the part that is wrong.
    fn resolve(&self) -> (Groups, Vec<ConfigError>) {
        let (mut groups, mut problems) = (Groups::new([], &self.config.gpu_label), Vec::new());
        let entries = self.config.node_groups.iter().enumerate();
        let entries: HashMap<_, _> = entries.map(|(index, entry)| (&entry.id, index)).collect();
        for (id, tracked) in self.tracked.iter().filter(|(id, _)| self.exists(id)) {
            let (index, native) = (entries.get(id).copied(), tracked.ledger.latest());
            let group = native_group(&self.config, index, native).map(|group| group.map(Arc::new));
            let group = group.unwrap_or_else(|problem| {
                problems.push(problem);
                let untemplated = index.is_none().then(|| self.without_template(native));
                untemplated
                    .flatten()
                    .or_else(|| self.groups.as_ref()?.by_id.get(id).cloned())
            });
            groups.by_id.extend(group.map(|group| (id.clone(), group)));
        }
        (groups, problems)
    }

    /// A discovered group that has members needs no template: the autoscaler copies one of its Nodes.
    fn without_template(&self, native: &NodeGroup) -> Option<Arc<Group>> {
        let mut native = (native.target > 0).then(|| native.clone())?;
        native.instance_type = None;
        native_group(&self.config, None, &native)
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
impl<G: NodeGroups> Fleet for NativeFleet<G> {
    async fn reconfigure(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let (config, settings) = parse::<G>(path, bytes)?;
        check_needs_no_restart(&self.state.lock().config, &config)?;
        let (pacing, context) = (checked_pacing(&config, G::pacing())?, Context::of(&config));
        let cloud = self.account.cloud().reconnect(settings, &context).await;
        let cloud = cloud.map_err(|error| error.during(path.display()))?;

        let mut state = self.state.lock();
        for (index, entry) in config.node_groups.iter().enumerate() {
            if let Some(tracked) = state.tracked.get(&entry.id) {
                native_group(&config, Some(index), tracked.ledger.latest())?;
            }
        }
        state.config = config;
        self.account.replace(Arc::new(cloud), pacing);
        Ok(())
    }

    async fn survey(&self) -> Result<()> {
        let (cloud, began) = (self.account.cloud(), Instant::now());
        let (named, known): (Vec<_>, Vec<_>) = {
            let state = self.state.lock();
            let named = state
                .config
                .node_groups
                .iter()
                .map(|entry| entry.id.clone());
            let known = state.tracked.iter().map(|(id, tracked)| {
                let discovered = tracked.ledger.latest().bounds.is_some();
                (id.clone(), discovered)
            });
            (named.collect(), known.collect())
        };
        let listed = self.account.call("list", cloud.list(&named)).await;
        let mut listed = listed.map_err(|error| error.during("listing groups"))?;
        let named: HashSet<_> = named.into_iter().collect();
        let seen: HashSet<_> = listed.iter().map(|group| group.id.clone()).collect();
        // Absence from a list proves nothing.
        let mut gone = BTreeSet::new();
        for (id, discovered) in known {
            if seen.contains(&id) {
                continue;
            }
            // It left the file, and perhaps our reach. A failing read would fail every list.
            if !discovered && !named.contains(&id) {
                gone.insert(id);
                continue;
            }
            let read = self.account.call("get", cloud.get(&id)).await;
            match read.map_err(|error| error.during(format_args!("reading group {id}")))? {
                Some(group) if group.bounds.is_some() || named.contains(&id) => listed.push(group),
                _ => drop(gone.insert(id)),
            }
        }

        let mut state = self.state.lock();
        (state.gone, state.asked) = (gone, named);
        for group in listed {
            match state.tracked.get_mut(&group.id) {
                Some(tracked) => tracked.ledger.heard(began, group),
                None => {
                    let id = group.id.clone();
                    state.tracked.insert(
                        id,
                        Tracked {
                            ledger: GroupLedger::new(
                                began,
                                group,
                                self.started + self.pacing().list_lag,
                            ),
                            turn: Arc::default(),
                        },
                    );
                }
            }
        }
        Ok(())
    }

    fn publish(&self) -> Result<Arc<Groups>> {
        let state = &mut *self.state.lock();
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

        (state.roster, state.aliases) = Default::default();
        let tracked = state.tracked.iter_mut();
        for (_, tracked) in tracked.filter(|(id, _)| !state.gone.contains(*id)) {
            tracked.ledger.publish();
            tracked.ledger.render(&mut state.roster);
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
        self.account.pacing()
    }

    fn activity(&self) -> &Activity {
        &self.activity
    }

    fn identify(&self, provider_id: &str, annotations: &BTreeMap<String, String>) -> String {
        if self.group_of(provider_id).is_some() {
            return provider_id.to_owned();
        }
        let alias = self.account.cloud().alias_of(annotations);
        let state = self.state.lock();
        let member = alias.and_then(|alias| state.aliases.member_for_node(&alias, provider_id));
        member.unwrap_or(provider_id).to_owned()
    }

    fn group_of(&self, id: &str) -> Option<String> {
        let state = self.state.lock();
        let by_alias = || state.aliases.group_of(id).map(str::to_owned);
        state.roster.group_of(id).or_else(by_alias)
    }

    fn target(&self, group: &str) -> u32 {
        self.state.lock().roster.target(group)
    }

    fn instances(&self, group: &str) -> Vec<Instance> {
        self.state.lock().roster.instances(group)
    }

    async fn increase(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let writes = self.update(&group.id, |ledger| ledger.increase(group, count))??;
        self.submit(&group.id, writes, patience).await
    }

    async fn decrease(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let writes = self.update(&group.id, |ledger| ledger.decrease(count))??;
        self.submit(&group.id, writes, patience).await
    }

    async fn delete(&self, group: &Group, victims: &[Victim], patience: Duration) -> Result<()> {
        let (lag, now) = (self.pacing().list_lag, Instant::now());
        let writes = self.update(&group.id, |ledger| ledger.delete(group, victims, lag, now))??;
        self.submit(&group.id, writes, patience).await
    }
}
