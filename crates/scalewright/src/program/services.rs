//! Which autoscalers a configuration serves, and with which of the provider's traits.

use std::{path::Path, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tracing::info;

use super::Provider;
use crate::{
    Machines, NodeGroups, Result,
    autoscaler::{Backend, MachineGroups, ManagedGroups, Refresher},
    cloud::{
        inventory::{self, Inventory},
        version::Version,
    },
    cluster::{Cluster, api::Api},
    config::{Reload, Reloader, Source},
    karpenter::{claims::Claims, service::Karpenter},
    model::marks::Owner,
    yaml::ConfigError,
};

/// At least one of the two services is present.
pub(crate) struct Services {
    pub cluster: Arc<Cluster>,
    pub reloader: Arc<Reloader>,
    /// Cluster Autoscaler's groups.
    pub refresher: Option<Arc<Refresher>>,
    /// Present, whether on or off, if the provider launches single machines.
    pub karpenter: Option<Arc<dyn Karpenter>>,
    /// Reads the groups' machines one by one, where the kit makes the groups.
    pub group_machines: Option<Arc<dyn Inventory>>,
    pub(super) sides: Arc<Sides>,
}

/// What one of the provider's traits contributes.
#[derive(Default)]
pub(crate) struct Parts {
    pub backend: Option<Arc<dyn Backend>>,
    pub karpenter: Option<Arc<dyn Karpenter>>,
    pub group_machines: Option<Arc<dyn Inventory>>,
    /// For a test that calls as Karpenter, whatever groups its file has.
    pub is_meant_for_karpenter: bool,
    /// The provider cannot launch single machines, so a `karpenter` section is a mistake.
    pub refuses_karpenter: bool,
}

type Loading<'a, T> = BoxFuture<'a, Result<T>>;
type InventoryLoader = for<'a> fn(&'a Version, &'a Arc<Cluster>) -> Loading<'a, Arc<dyn Inventory>>;

#[derive(Clone, Copy, Debug)]
pub(super) struct MachineLoader {
    /// The flag says whether to make Cluster Autoscaler's groups too.
    parts: for<'a> fn(&'a Arc<Version>, &'a Arc<Cluster>, bool) -> Loading<'a, Parts>,
    pub inventory: InventoryLoader,
}

impl MachineLoader {
    pub fn of<M: Machines>() -> Self {
        Self {
            parts: |version, cluster, groups| of_machines::<M>(version, cluster, groups).boxed(),
            inventory: |version, cluster| inventory::connect::<M>(version, cluster).boxed(),
        }
    }
}

async fn of_machines<M: Machines>(
    version: &Arc<Version>,
    cluster: &Arc<Cluster>,
    makes_groups: bool,
) -> Result<Parts> {
    let mut backend = None;
    if makes_groups {
        backend = Some(Arc::new(
            MachineGroups::<M>::load(version, cluster, None).await?,
        ));
    }
    // One account has one catalog, whichever autoscaler asks.
    let own = backend.as_ref().map(|backend| backend.client.clone());
    Ok(Parts {
        karpenter: Some(Arc::new(Claims::<M>::new(version, cluster, own.clone())?)),
        group_machines: own.map(|own| inventory::of(own, cluster)),
        backend: backend.map(|backend| backend as _),
        ..Parts::default()
    })
}

pub(super) type GroupLoader =
    for<'a> fn(&'a Arc<Version>, &'a Arc<Cluster>) -> Loading<'a, Arc<dyn Backend>>;

pub(super) fn of_node_groups<'a, G: NodeGroups>(
    version: &'a Arc<Version>,
    cluster: &'a Arc<Cluster>,
) -> Loading<'a, Arc<dyn Backend>> {
    async { Ok(Arc::new(ManagedGroups::<G>::load(version, cluster, None).await?) as _) }.boxed()
}

impl Provider {
    pub(super) async fn load(&self, path: &Path, api: Option<Arc<dyn Api>>) -> Result<Services> {
        let source = Source::File(path.to_owned());
        let version = Version::first(&source).await?;
        let (config, cluster) = (&version.config, Cluster::new(&version.config.cluster, api));
        let managed = config.native_groups.unwrap_or(self.node_groups.is_some());
        if (managed && self.node_groups.is_none()) || (!managed && self.machines.is_none()) {
            let problem = "this provider has only the other kind of group: remove this key";
            return Err(ConfigError::new(path, None, "nativeGroups", problem).into());
        }
        let mut parts = match self.machines {
            Some(machines) => {
                (machines.parts)(&version, &cluster, !managed && config.has_own_account()).await?
            }
            None => check_asks_for_no_karpenter(&version).map(|()| Parts {
                refuses_karpenter: true,
                ..Parts::default()
            })?,
        };
        if let Some(node_groups) = self
            .node_groups
            .filter(|_| managed && config.has_own_account())
        {
            parts.backend = Some(node_groups(&version, &cluster).await?);
        }
        Ok(Services::new(source, version, cluster, parts))
    }
}

fn check_asks_for_no_karpenter(version: &Version) -> Result<()> {
    if !version.config.karpenter.has_settings() {
        return Ok(());
    }
    let problem =
        "this provider launches no single machines, which Karpenter needs: remove this key";
    Err(ConfigError::new(version.path(), None, "karpenter", problem).into())
}

impl Services {
    pub fn new(source: Source, version: Arc<Version>, cluster: Arc<Cluster>, parts: Parts) -> Self {
        let bytes = version.bytes.clone();
        let sides = Arc::new(Sides {
            started_with_groups: (parts.backend.as_ref()).is_some_and(|it| it.can_have_groups()),
            is_meant_for_karpenter: parts.is_meant_for_karpenter,
            refuses_karpenter: parts.refuses_karpenter,
            version: Mutex::new(version),
            cluster: cluster.clone(),
            backend: parts.backend.clone(),
            karpenter: parts.karpenter.clone(),
        });
        sides.choose_owners();
        let reloader = Reloader::new(source, bytes, sides.clone());
        let refresher = |backend| Arc::new(Refresher::new(backend, reloader.clone()));
        Self {
            refresher: parts.backend.map(refresher),
            karpenter: parts.karpenter,
            group_machines: parts.group_machines,
            cluster,
            reloader,
            sides,
        }
    }

    pub fn version(&self) -> Arc<Version> {
        self.sides.version.lock().clone()
    }

    /// Whether there can be Nodes to remove. Karpenter removes its own, and a machine that has
    /// left a cloud's own group may still exist.
    pub fn can_remove_dead_nodes(&self) -> bool {
        self.group_machines.is_some() && self.sides.started_with_groups
    }
}

/// Moves both autoscalers' sides to a new version of the file together.
pub(super) struct Sides {
    version: Mutex<Arc<Version>>,
    cluster: Arc<Cluster>,
    backend: Option<Arc<dyn Backend>>,
    karpenter: Option<Arc<dyn Karpenter>>,
    /// A file that loses its groups may be half written, and must not turn Karpenter's service on.
    started_with_groups: bool,
    is_meant_for_karpenter: bool,
    refuses_karpenter: bool,
}

impl Sides {
    fn choose_owners(&self) {
        let has_groups = (self.backend.as_ref()).is_some_and(|backend| backend.can_have_groups());
        let enabled = self.version.lock().config.karpenter.enabled;
        let has_no_other_use = !has_groups && !self.started_with_groups;
        let is_on = enabled.unwrap_or(has_no_other_use || self.is_meant_for_karpenter);
        (self.cluster.writer(Owner::ClusterAutoscaler)).set_wanted(has_groups);
        if let Some(karpenter) = &self.karpenter {
            karpenter.set_on(is_on);
        }
    }
}

#[tonic::async_trait]
impl Reload for Sides {
    async fn switch(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let old = self.version.lock().clone();
        let new = Version::load(path, bytes, Some(&old)).await?;
        new.check_can_follow(&old)?;
        if self.refuses_karpenter {
            check_asks_for_no_karpenter(&new)?;
        }
        let setup = match &self.karpenter {
            Some(karpenter) => Some((karpenter, karpenter.prepare(&new)?)),
            None => None,
        };
        // The last step that can fail, or be cut short.
        if let Some(backend) = &self.backend {
            backend.reconfigure(&new).await?;
        }
        *self.version.lock() = new;
        let was_on = setup.map(|(karpenter, setup)| {
            karpenter.adopt(setup);
            karpenter.is_on()
        });
        self.choose_owners();
        let is_on = self.karpenter.as_ref().map(|karpenter| karpenter.is_on());
        if is_on != was_on {
            info!(on = is_on, "switched the service for Karpenter");
        }
        Ok(())
    }

    async fn other_files_changed(&self) -> bool {
        let version = self.version.lock().clone();
        version.joins.is_outdated().await
    }
}
