//! Finding the cluster, learning who it is, and following it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{
    StreamExt,
    future::{join_all, try_join_all},
    stream::BoxStream,
};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{
    Cluster, SYSTEM_NAMESPACE,
    api::{Api, NodeEvent, Permission},
    election::Election,
};
use crate::{
    Error, ErrorKind, Result,
    model::{marks::Owner, pacing::backoff},
};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const TIME_TO_LIST_NODES: Duration = Duration::from_secs(5 * 60);

/// How to reach the API server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Kubeconfig(PathBuf),
    ServiceAccount,
    /// `KUBECONFIG` or `~/.kube/config`, and else the service account. Never chosen unasked.
    Ambient,
}

impl Access {
    pub fn of_pod() -> Option<Self> {
        let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        (in_pod && Path::new(SERVICE_ACCOUNT_TOKEN).exists()).then_some(Self::ServiceAccount)
    }

    #[cfg(feature = "kube")]
    pub async fn connect(&self) -> Result<Arc<dyn Api>> {
        super::kube::connect(self).await
    }

    #[cfg(not(feature = "kube"))]
    pub async fn connect(&self) -> Result<Arc<dyn Api>> {
        let problem = "this provider was built without the cargo feature `kube`, so it cannot \
                       see its cluster: build it with `--features kube`, or pass --no-cluster";
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}

/// The changes to Nodes since the cluster was attached.
pub(crate) struct NodeWatch(Option<BoxStream<'static, Result<NodeEvent>>>);

impl Cluster {
    /// Fails, naming each one, if a permission that serving needs is missing.
    pub async fn check_permissions(&self, removes_nodes: bool) -> Result<()> {
        let Some(api) = self.api() else {
            return Ok(());
        };
        let needed = self.permissions(removes_nodes);
        let answers = try_join_all(needed.iter().map(|it| api.allows(it))).await?;
        let missing = needed.iter().zip(answers).filter(|(_, allowed)| !allowed);
        let missing = Vec::from_iter(missing.map(|(permission, _)| permission));
        if missing.is_empty() {
            return Ok(());
        }
        let changes_nodes = |it: &&Permission| matches!(it.verb, "patch" | "delete");
        let alternative = if missing.iter().all(changes_nodes) {
            ", or pass --keep-dead-nodes"
        } else {
            ", or use the Helm chart of this release"
        };
        let missing = Vec::from_iter(missing.iter().map(ToString::to_string)).join("; ");
        let problem = format!(
            "the provider lacks these RBAC permissions: {missing}. Grant them{alternative}"
        );
        Err(Error::new(ErrorKind::Denied, problem))
    }

    fn permissions(&self, removes_nodes: bool) -> Vec<Permission> {
        let on = |verb, resource| Permission {
            verb,
            group: "",
            resource,
            namespace: None,
            name: None,
        };
        let on_lease = |verb, name| Permission {
            group: "coordination.k8s.io",
            namespace: Some(SYSTEM_NAMESPACE),
            name,
            ..on(verb, "leases")
        };
        let identity = Permission {
            namespace: Some(SYSTEM_NAMESPACE),
            name: Some(SYSTEM_NAMESPACE.to_owned()),
            ..on("get", "namespaces")
        };
        let mut needed = vec![identity, on_lease("create", None)];
        for owner in Owner::ALL {
            needed.extend(["get", "update"].map(|it| on_lease(it, Some(self.lease_name(owner)))));
        }
        needed.extend(["get", "list", "watch"].map(|verb| on(verb, "nodes")));
        needed.push(on("list", "pods"));
        if removes_nodes {
            needed.extend(["patch", "delete"].map(|verb| on(verb, "nodes")));
        }
        needed
    }

    /// Reads the cluster's UID, its Leases and its Nodes, with one try. It writes nothing.
    pub async fn attach(self: &Arc<Self>) -> Result<NodeWatch> {
        let Some(api) = self.api() else {
            return Ok(NodeWatch(None));
        };
        let uid = api.cluster_uid().await?;
        for owner in Owner::ALL {
            let lease = api.lease(&self.lease_name(owner)).await?;
            self.writer(owner).observe(lease.as_ref());
        }
        let mut events = api.watch_nodes();
        let Ok(Some(all)) = timeout(TIME_TO_LIST_NODES, events.next()).await else {
            let problem = "listing Nodes: the API server does not answer";
            return Err(Error::new(ErrorKind::Unavailable, problem));
        };
        self.nodes().apply(all?, SystemTime::now());
        let uid = self.uid.get_or_init(|| uid);
        info!(%uid, "attached to the cluster");
        Ok(NodeWatch(Some(events)))
    }

    /// Outwaits an API server that is down, and fails on one that refuses the provider.
    pub async fn start(self: &Arc<Self>, removes_nodes: bool) -> Result<NodeWatch> {
        let mut failures = 0u32;
        loop {
            let attempt = async {
                self.check_permissions(removes_nodes).await?;
                self.attach().await
            };
            match attempt.await {
                Err(error) if error.kind().is_retried() => warn!("not ready: {error}"),
                outcome => return outcome,
            }
            failures = failures.saturating_add(1);
            sleep(backoff(failures.min(4))).await;
        }
    }

    /// Follows the Nodes, and takes part in the elections, for ever.
    pub async fn follow(self: &Arc<Self>, watch: NodeWatch) {
        let (Some(api), NodeWatch(Some(mut events))) = (self.api(), watch) else {
            return std::future::pending().await;
        };
        let nodes = async {
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => self.nodes().apply(event, SystemTime::now()),
                    Err(error) => warn!("{error}"),
                }
            }
        };
        let elections = Owner::ALL.map(|owner| Election::new(api, self.writer(owner)).run());
        tokio::join!(nodes, join_all(elections));
    }

    /// Stops all writes, and lets a standby take over at once. `follow` must have ended.
    pub async fn release(self: &Arc<Self>) {
        if let Some(api) = self.api() {
            let elections = Owner::ALL.map(|owner| Election::new(api, self.writer(owner)));
            join_all(elections.iter().map(Election::release)).await;
        }
    }
}
