//! What the kit asks of an API server, in plain values, so that tests can stand in for one.

use std::{collections::BTreeMap, fmt, time::SystemTime};

use futures_util::stream::BoxStream;

use crate::Result;

/// A refusal of our identity or permissions is `Denied`. Every other failure is `Unavailable`.
#[tonic::async_trait]
pub(crate) trait Api: Send + Sync {
    async fn allows(&self, permission: &Permission) -> Result<bool>;
    /// The UID of the namespace `kube-system`, which names the cluster for as long as it lives.
    async fn cluster_uid(&self) -> Result<String>;

    async fn lease(&self, name: &str) -> Result<Option<Lease>>;
    /// Creates a Lease that has no version. Returns false if someone else wrote first.
    async fn write_lease(&self, name: &str, lease: &Lease) -> Result<bool>;

    /// The data of a ConfigMap in `kube-public`.
    async fn public_config_map(&self, name: &str) -> Result<Option<BTreeMap<String, String>>>;
    async fn create_bootstrap_token(
        &self,
        name: &str,
        data: BTreeMap<String, String>,
    ) -> Result<()>;

    /// Starts with [`NodeEvent::All`], and goes on after an error.
    fn watch_nodes(&self) -> BoxStream<'static, Result<NodeEvent>>;
    async fn nodes(&self) -> Result<Vec<Node>>;
    async fn node(&self, name: &str) -> Result<Option<Node>>;
    /// One unfinished pod that a drain would evict from the Node, as `namespace/name`.
    async fn evictable_pod(&self, node: &str) -> Result<Option<String>>;
    async fn set_seen_in(&self, node: &Node, account: &str) -> Result<()>;
    /// Deletes the Node only as it was read. Returns whether it did.
    async fn delete_node(&self, node: &Node) -> Result<bool>;
}

/// The few fields of a Node that the kit keeps.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Node {
    pub name: String,
    pub uid: String,
    pub version: String,
    pub provider_id: String,
    /// `None` when nobody has heard from the kubelet.
    pub ready: Option<bool>,
    /// When the kubelet last wrote its status, by its own clock.
    pub heartbeat: Option<SystemTime>,
    /// Whether it has a taint by which an autoscaler announces its end.
    pub has_deletion_taint: bool,
    pub is_terminating: bool,
    /// The account in which the kit has seen its machine.
    pub seen_in: Option<String>,
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.ready == Some(true)
    }

    /// A kubelet names its Node after the host, with or without the domain.
    pub fn is_named_after(&self, machine_name: &str) -> bool {
        host_name(&self.name).eq_ignore_ascii_case(host_name(machine_name))
    }
}

fn host_name(name: &str) -> &str {
    name.split_once('.').map_or(name, |(host, _)| host)
}

#[derive(Clone)]
pub(crate) enum NodeEvent {
    All(Vec<Node>),
    Changed(Node),
    Deleted(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Lease {
    pub version: Option<String>,
    pub holder: Option<String>,
    /// By the holder's clock. Others only look at whether it changes.
    pub renewed: Option<SystemTime>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

/// One verb on one kind of object, as an RBAC rule grants it.
pub(crate) struct Permission {
    pub verb: &'static str,
    pub group: &'static str,
    pub resource: &'static str,
    pub namespace: Option<&'static str>,
    pub name: Option<String>,
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` on {}", self.verb, self.resource)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        if let Some(name) = &self.name {
            write!(f, "/{name}")?;
        }
        // The API server counts a namespace as being inside itself.
        match self.namespace.filter(|_| self.resource != "namespaces") {
            Some(namespace) => write!(f, " in {namespace}"),
            None => Ok(()),
        }
    }
}
