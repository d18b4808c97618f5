//! A provider as a program: flags, logs, TLS, health and shutdown.

mod attachment;
mod command;
mod flags;
mod logging;
mod machines;
mod serve;
mod services;
mod sidecar;
mod validate;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use tokio::net::TcpListener;

use self::{
    attachment::Attachment,
    services::{GroupLoader, MachineLoader},
};
pub(crate) use self::{
    flags::{ServerFlags, termination},
    services::{Parts, Services},
};
use crate::{Machines, NodeGroups, Result, Security, cluster::Access};

/// A whole provider, made from one of the kit's traits.
///
/// A provider's `main` is `Provider::machines::<MyCloud>().run()`.
#[derive(Clone, Debug)]
pub struct Provider {
    machines: Option<MachineLoader>,
    node_groups: Option<GroupLoader>,
    attachment: Attachment,
    keeps_dead_nodes: bool,
}

impl Provider {
    fn new(machines: Option<MachineLoader>, node_groups: Option<GroupLoader>) -> Self {
        Self {
            machines,
            node_groups,
            attachment: Attachment::default(),
            keeps_dead_nodes: false,
        }
    }

    /// A provider whose groups the kit makes out of single machines. It serves Karpenter too.
    pub fn machines<M: Machines>() -> Self {
        Self::new(Some(MachineLoader::of::<M>()), None)
    }

    /// A provider whose groups are the cloud's own.
    pub fn node_groups<G: NodeGroups>() -> Self {
        Self::new(None, Some(services::of_node_groups::<G>))
    }

    /// A provider for a cloud that has both. It uses the cloud's own groups unless the
    /// configuration says `nativeGroups: false`. Karpenter always gets single machines.
    pub fn both<G: NodeGroups, M: Machines>() -> Self {
        Self {
            machines: Self::machines::<M>().machines,
            ..Self::node_groups::<G>()
        }
    }

    /// Attaches to the cluster of this kubeconfig, as `--kubeconfig` does. Without it, a provider
    /// in a pod attaches to that pod's cluster.
    #[must_use]
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.attachment = Attachment::Through(Access::Kubeconfig(path.into()));
        self
    }

    /// Attaches to no cluster, as `--no-cluster` does. Nothing then stops a second process, or a
    /// delete under running pods.
    #[must_use]
    pub fn no_cluster(mut self) -> Self {
        self.attachment = Attachment::NoCluster;
        self
    }

    /// Leaves the Nodes of machines that are gone, as `--keep-dead-nodes` does.
    #[must_use]
    pub fn keep_dead_nodes(mut self) -> Self {
        self.keeps_dead_nodes = true;
        self
    }

    /// Reads the command line, and serves until SIGINT or SIGTERM.
    pub fn run(self) -> ExitCode {
        command::run(self)
    }

    /// Serves on a bound listener until `shutdown` completes, then finishes the writes under way.
    /// Cluster Autoscaler's calls fail, and health is `NOT_SERVING`, until the cloud has been
    /// listed once.
    ///
    /// # Errors
    ///
    /// Fails when the configuration or the certificates cannot be used, when a permission in the
    /// cluster is missing, and under TLS when there is neither a cluster nor
    /// [`no_cluster`](Self::no_cluster). A cloud or an API server that is down is waited for.
    pub async fn serve(
        self,
        config: impl AsRef<Path>,
        listener: TcpListener,
        security: Security,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()> {
        let api = self.attachment.connect(security.0.is_none()).await?;
        let services = self.load(config.as_ref(), api).await?;
        (self.serve_loaded(services, listener.into(), security, shutdown)).await
    }
}
