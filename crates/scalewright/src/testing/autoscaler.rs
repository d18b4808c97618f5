//! A stand-in for Cluster Autoscaler.

use std::{path::Path, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use prost::Message;
use scalewright_proto::{
    externalgrpc::{self as pb, cloud_provider_client::CloudProviderClient},
    kubernetes::Node,
};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tonic::{Status, service::Routes};

use super::{Cluster, Instance, InstanceState, process};
use crate::{
    Change, Machines, NodeGroups, Result,
    autoscaler::{
        Backend, MachineGroups, ManagedGroups, Refresher,
        service::{FAKE_NODE_REASON, Service},
    },
    cloud::version::Version,
    cluster,
    config::Source,
    program::{Parts, Services},
};

/// Cluster Autoscaler's default provision time.
const LONGEST_SETTLING: Duration = Duration::from_secs(15 * 60);

struct Loaded<C> {
    backend: Arc<dyn Backend>,
    cloud: Box<dyn Fn() -> Arc<C> + Send + Sync>,
}

type Grow<C> = fn(Arc<C>, Change) -> BoxFuture<'static, Result<()>>;
type Loader<C> = for<'a> fn(
    &'a Arc<Version>,
    &'a Arc<cluster::Cluster>,
    Option<&'a C>,
) -> BoxFuture<'a, Result<Loaded<C>>>;

/// Runs a provider inside the test, and calls it as Cluster Autoscaler would.
///
/// Calls go through the real gRPC service and encoding, but no socket. Each fails with the
/// status that the autoscaler would get. Nothing calls Refresh unless the test does.
pub struct Autoscaler<C> {
    load: Loader<C>,
    grow: Option<Grow<C>>,
    config: Source,
    cluster: Option<Cluster>,
    process: Process<C>,
}

struct Process<C> {
    refresher: Arc<Refresher>,
    cloud: Box<dyn Fn() -> Arc<C> + Send + Sync>,
    client: CloudProviderClient<Routes>,
    stop: CancellationToken,
    work: AbortOnDropHandle<()>,
    watch: AbortOnDropHandle<()>,
}

impl<C: Machines> Autoscaler<C> {
    /// Starts a [`Machines`] provider from the text of a configuration file.
    ///
    /// # Errors
    ///
    /// Fails when the configuration is wrong or the first list fails.
    pub async fn machines(config: &str) -> Result<Self> {
        Self::machines_in(config, None).await
    }

    #[doc(hidden)]
    pub async fn machines_in(config: &str, cluster: Option<&Cluster>) -> Result<Self> {
        Self::machines_from(text_source(config), cluster).await
    }

    pub(super) async fn machines_from_file(config: &Path) -> Result<Self> {
        Self::machines_from(Source::File(config.to_owned()), None).await
    }

    async fn machines_from(config: Source, cluster: Option<&Cluster>) -> Result<Self> {
        let load: Loader<C> = |version, cluster, previous| {
            async move {
                let backend = Arc::new(MachineGroups::load(version, cluster, previous).await?);
                Ok(Loaded {
                    backend: backend.clone(),
                    cloud: Box::new(move || backend.account().cloud().clone()),
                })
            }
            .boxed()
        };
        Self::start(load, None, config, cluster, None).await
    }
}

impl<C: NodeGroups> Autoscaler<C> {
    /// Starts a [`NodeGroups`] provider from the text of a configuration file.
    ///
    /// # Errors
    ///
    /// Fails when the configuration is wrong or the first list fails.
    pub async fn node_groups(config: &str) -> Result<Self> {
        Self::node_groups_in(config, None).await
    }

    #[doc(hidden)]
    pub async fn node_groups_in(config: &str, cluster: Option<&Cluster>) -> Result<Self> {
        let load: Loader<C> = |version, cluster, previous| {
            async move {
                let backend = Arc::new(ManagedGroups::load(version, cluster, previous).await?);
                Ok(Loaded {
                    backend: backend.clone(),
                    cloud: Box::new(move || backend.account().cloud().clone()),
                })
            }
            .boxed()
        };
        let grow: Grow<C> = |cloud, change| async move { cloud.grow(&change).await }.boxed();
        Self::start(load, Some(grow), text_source(config), cluster, None).await
    }
}

impl<C> Process<C> {
    async fn start(
        load: Loader<C>,
        config: &Source,
        cluster: Option<&Cluster>,
        previous: Option<&C>,
    ) -> Result<Self> {
        let source = config.clone();
        let version = Version::first(&source).await?;
        let cluster = process::cluster_of(&version, cluster, previous.is_none());
        let Loaded { backend, cloud } = load(&version, &cluster, previous).await?;
        let parts = Parts {
            backend: Some(backend.clone()),
            ..Parts::default()
        };
        let services = Services::new(source, version, cluster.clone(), parts);
        let refresher = Arc::new(Refresher::new(backend, services.reloader));
        let watch = process::attach(&cluster).await?;
        refresher.start_once().await?;
        let stop = CancellationToken::new();
        let work = tokio::spawn({
            let (refresher, stop) = (refresher.clone(), stop.clone());
            async move { refresher.run(&stop).await }
        });
        let client =
            CloudProviderClient::new(Routes::new(Service::server(refresher.clone())).prepare());
        Ok(Self {
            refresher,
            cloud,
            client,
            stop,
            work: AbortOnDropHandle::new(work),
            watch,
        })
    }
}

impl<C> Autoscaler<C> {
    async fn start(
        load: Loader<C>,
        grow: Option<Grow<C>>,
        config: Source,
        cluster: Option<&Cluster>,
        previous: Option<&C>,
    ) -> Result<Self> {
        Ok(Self {
            process: Process::start(load, &config, cluster, previous).await?,
            cluster: cluster.map(Cluster::connection),
            load,
            grow,
            config,
        })
    }

    /// Starts a second process over the same cloud, from a copy of the configuration.
    #[doc(hidden)]
    pub async fn another_in(&self, cluster: Option<&Cluster>) -> Result<Self> {
        let config = text_source(&String::from_utf8_lossy(&self.config.read().await?));
        Self::start(self.load, self.grow, config, cluster, Some(&*self.cloud())).await
    }

    pub(super) fn refresher(&self) -> &Refresher {
        &self.process.refresher
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.process.refresher.backend
    }

    /// For a cloud's own groups: a function that sends one and the same grow from zero to one.
    pub(super) fn repeatable_grow(
        &self,
        group: &str,
    ) -> Option<impl Fn() -> BoxFuture<'static, Result<()>> + use<C>> {
        let (grow, cloud, change) = (
            self.grow?,
            self.cloud(),
            Change::new(group, 1, 1, Vec::new()),
        );
        Some(move || grow(cloud.clone(), change.clone()))
    }

    /// The provider's own value, to look at its cloud or change it behind the kit's back.
    pub fn cloud(&self) -> Arc<C> {
        (self.process.cloud)()
    }

    /// A plain gRPC client, for the calls and requests that have no method here.
    pub fn grpc(&self) -> CloudProviderClient<Routes> {
        self.process.client.clone()
    }

    /// Rewrites the configuration file. The provider reads it at the next Refresh.
    pub fn set_config(&self, config: &str) {
        if let Source::Text(text) = &self.config {
            config.clone_into(&mut text.lock());
        }
    }

    /// Kills the provider in the middle of whatever it is doing, and starts it again. The new
    /// client comes from the old one's `reconnect`. Unlike the first, this process waits until the
    /// cloud's lists must show what the last one did, and only then sends a create.
    ///
    /// # Errors
    ///
    /// Fails when the first list fails. The provider is then dead until a restart succeeds.
    pub async fn restart(&mut self) -> Result<()> {
        self.process.work.abort();
        self.process.watch.abort();
        let (cluster, cloud) = (self.cluster.as_ref(), self.cloud());
        self.process = Process::start(self.load, &self.config, cluster, Some(&*cloud)).await?;
        Ok(())
    }

    /// Stops the provider as SIGTERM does, and waits for the writes that it must finish.
    pub async fn shut_down(self) {
        self.process.stop.cancel();
        // It fails only after a failed restart, when there is nothing left to wait for.
        let _ = self.process.work.await;
        self.process.watch.abort();
        self.process
            .refresher
            .backend
            .writer()
            .cluster
            .release()
            .await;
    }

    /// Calls Refresh.
    pub async fn refresh(&self) -> Result<(), Status> {
        self.grpc().refresh(pb::RefreshRequest {}).await.map(drop)
    }

    /// Calls NodeGroups.
    pub async fn groups(&self) -> Result<Vec<pb::NodeGroup>, Status> {
        Ok(self
            .grpc()
            .node_groups(pb::NodeGroupsRequest {})
            .await?
            .into_inner()
            .node_groups)
    }

    /// Calls NodeGroupForNode, for a node with this provider ID.
    pub async fn group_of(&self, id: &str) -> Result<Option<String>, Status> {
        let request = pb::NodeGroupForNodeRequest {
            node: Some(node(id, None)),
        };
        Ok(self
            .grpc()
            .node_group_for_node(request)
            .await?
            .into_inner()
            .node_group
            .map(|group| group.id))
    }

    /// Calls NodeGroupTargetSize.
    pub async fn target(&self, group: &str) -> Result<i32, Status> {
        let request = pb::NodeGroupTargetSizeRequest {
            id: group.to_owned(),
        };
        Ok(self
            .grpc()
            .node_group_target_size(request)
            .await?
            .into_inner()
            .target_size)
    }

    /// Calls NodeGroupNodes.
    pub async fn instances(&self, group: &str) -> Result<Vec<Instance>, Status> {
        let answer = self
            .grpc()
            .node_group_nodes(pb::NodeGroupNodesRequest {
                id: group.to_owned(),
            })
            .await?;
        Ok(answer
            .into_inner()
            .instances
            .into_iter()
            .map(Instance::decode)
            .collect())
    }

    /// Calls NodeGroupTemplateNodeInfo.
    pub async fn template(&self, group: &str) -> Result<Node, Status> {
        let request = pb::NodeGroupTemplateNodeInfoRequest {
            id: group.to_owned(),
        };
        let answer = self
            .grpc()
            .node_group_template_node_info(request)
            .await?
            .into_inner();
        Node::decode(answer.node_bytes.as_slice())
            .map_err(|error| Status::internal(error.to_string()))
    }

    /// Calls NodeGroupIncreaseSize.
    pub async fn increase(&self, group: &str, delta: i32) -> Result<(), Status> {
        let request = pb::NodeGroupIncreaseSizeRequest {
            id: group.to_owned(),
            delta,
        };
        self.grpc()
            .node_group_increase_size(request)
            .await
            .map(drop)
    }

    /// Calls NodeGroupDecreaseTargetSize. As on the wire, the delta is negative.
    pub async fn decrease(&self, group: &str, delta: i32) -> Result<(), Status> {
        let request = pb::NodeGroupDecreaseTargetSizeRequest {
            id: group.to_owned(),
            delta,
        };
        self.grpc()
            .node_group_decrease_target_size(request)
            .await
            .map(drop)
    }

    /// Calls NodeGroupDeleteNodes, with the reason that the autoscaler would give for each
    /// instance: a scale-down if it was running, an error if it had failed, and otherwise that it
    /// never joined.
    pub async fn delete(&self, group: &str, instances: &[Instance]) -> Result<(), Status> {
        let nodes = instances.iter().map(|instance| match instance.state {
            InstanceState::Running | InstanceState::Deleting => node(&instance.id, None),
            InstanceState::Failed => node(&instance.id, Some("create-error")),
            InstanceState::Creating => node(&instance.id, Some("unregistered")),
        });
        let request = pb::NodeGroupDeleteNodesRequest {
            id: group.to_owned(),
            nodes: nodes.collect(),
        };
        self.grpc().node_group_delete_nodes(request).await.map(drop)
    }

    /// Calls Refresh until each of the group's instances is running or has failed, and returns
    /// them. It gives up after 15 minutes, as the autoscaler does.
    pub async fn settle(&self, group: &str) -> Result<Vec<Instance>, Status> {
        let deadline = Instant::now() + LONGEST_SETTLING;
        loop {
            sleep(self.backend().pacing().list_interval / 12).await;
            self.refresh().await?;
            let instances = self.instances(group).await?;
            let moving = |instance: &&Instance| {
                matches!(
                    instance.state,
                    InstanceState::Creating | InstanceState::Deleting
                )
            };
            match instances.iter().find(moving) {
                None => return Ok(instances),
                Some(stuck) if Instant::now() >= deadline => {
                    return Err(Status::deadline_exceeded(format!(
                        "group {group} still has {stuck}"
                    )));
                }
                Some(_) => {}
            }
        }
    }
}

fn text_source(config: &str) -> Source {
    Source::Text(Arc::new(Mutex::new(config.to_owned())))
}

fn node(id: &str, fake_reason: Option<&str>) -> pb::ExternalGrpcNode {
    let annotation = fake_reason.map(|reason| (FAKE_NODE_REASON.to_owned(), reason.to_owned()));
    pb::ExternalGrpcNode {
        provider_id: id.to_owned(),
        name: id.to_owned(),
        annotations: annotation.into_iter().collect(),
        ..Default::default()
    }
}
