//! The `NodeGroups` trait, over Cluster API's objects.

mod discovery;
mod reads;
mod writes;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use scalewright::{
    Change, Context, Error, NodeGroup, NodeGroups, Pacing, Part, Result, Warnings, read_parts,
};

use crate::{
    api::Management,
    home::Home,
    infrastructure::Infrastructure,
    keys::Keys,
    members::{self, NodeIds},
    scale::Action,
    scope::Scope,
    settings::Settings,
    watches::Watches,
};

/// MachineDeployments, MachineSets without an owner, and MachinePools, as node groups.
pub struct ClusterApi {
    settings: Settings,
    context: Context,
    keys: Keys,
    scope: Scope,
    home: Mutex<Option<Home>>,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    infrastructure: Infrastructure,
    memory: Arc<Mutex<Memory>>,
}

/// Everything that is made again after a watch has failed, the credentials included.
struct Session {
    management: Management,
    watches: Watches,
    nodes: Option<Api<Node>>,
}

/// What outlives a change to the configuration.
#[derive(Default)]
struct Memory {
    /// The groups that the configuration names, and so gives the bounds of.
    named: HashSet<String>,
    /// For a group that we may have written to: its UID, and its generation before the write.
    written: HashMap<String, (String, Option<i64>)>,
    node_ids: NodeIds,
    warnings: Warnings,
}

impl NodeGroups for ClusterApi {
    type Settings = Settings;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        // Only to report a bad kubeconfig now, and not as an outage.
        settings.management.client("management", context).await?;
        if let Some(workload) = &settings.workload {
            workload.client("workload", context).await?;
        }
        let scope = Scope::new(settings.discover.clone(), context.cluster());
        if scope.is_empty() {
            let problem =
                "provider.discover: an empty list finds nothing: add a spec, or remove the key";
            return Err(Error::invalid(problem));
        }
        Ok(Self {
            keys: Keys::new(&settings.api_group),
            scope,
            home: Mutex::default(),
            settings,
            context: context.clone(),
            session: Default::default(),
            infrastructure: Infrastructure::default(),
            memory: Arc::default(),
        })
    }

    async fn reconnect(&self, settings: Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            memory: self.memory.clone(),
            ..Self::connect(settings, context).await?
        })
    }

    async fn list(&self, named: &[String]) -> Result<Vec<NodeGroup>> {
        self.memory().named = named.iter().cloned().collect();
        let session = self.session().await?;
        if let Err(error) = session.watches.check().await {
            *self.session.lock().await = None;
            return Err(error);
        }
        let other_clusters = self.find_home(&session.watches)?;
        let stored = self.stored_families(&session.watches);
        self.infrastructure.keep_only(&stored);
        let hints = stored.is_empty().then(|| self.hints(&session.watches));
        let reads = stored.into_iter().map(|family| {
            let part = Part::group(&family.id);
            (part, self.unless_trailing(&session, family))
        });
        let families = Vec::from_iter(read_parts(reads).await?.into_iter().flatten());
        let (groups, mut notes) = self.describe(&session, &families).await;
        notes.extend(other_clusters);
        notes.extend(hints.into_iter().flatten());
        self.log_once(notes);
        Ok(groups)
    }

    async fn get(&self, id: &str) -> Result<Option<NodeGroup>> {
        let session = self.session().await?;
        let family = self.read(&session, id).await?;
        Ok(self.describe(&session, family.as_slice()).await.0.pop())
    }

    async fn grow(&self, change: &Change) -> Result<()> {
        self.write(Action::Grow, change).await
    }

    async fn remove(&self, change: &Change) -> Result<()> {
        self.write(Action::Remove, change).await
    }

    async fn cancel(&self, change: &Change) -> Result<()> {
        self.write(Action::Cancel, change).await
    }

    fn alias_of(&self, annotations: &BTreeMap<String, String>) -> Option<String> {
        members::alias_on_node(annotations, &self.keys)
    }

    /// A list costs no request, and no read trails a write of ours.
    fn pacing() -> Pacing {
        let mut pacing = Pacing::default();
        pacing.list_interval = Duration::from_secs(5);
        pacing.list_lag = Duration::ZERO;
        pacing.max_staleness = Duration::from_secs(120);
        pacing.cloud_timeout = Duration::from_secs(60);
        pacing
    }
}

impl ClusterApi {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn home(&self) -> MutexGuard<'_, Option<Home>> {
        self.home.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn session(&self) -> Result<Arc<Session>> {
        let mut slot = self.session.lock().await;
        if let Some(session) = &*slot {
            return Ok(session.clone());
        }
        let Self {
            settings, context, ..
        } = self;
        let client = settings.management.client("management", context).await?;
        let version = settings.api_version.as_deref();
        let management = Management::discover(client, &settings.api_group, version).await?;
        let nodes = match &settings.workload {
            Some(workload) => Some(Api::all(workload.client("workload", context).await?)),
            None => None,
        };
        let session = Session {
            watches: Watches::start(&management, &self.scope),
            management,
            nodes,
        };
        Ok(slot.insert(Arc::new(session)).clone())
    }
}
