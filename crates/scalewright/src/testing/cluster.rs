//! A stand-in for an API server, for the kit's own tests.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::{
    Error, ErrorKind, Result,
    cluster::api::{Api, Lease, Node, NodeEvent, Permission},
};

/// A cluster in memory. A clone is another route to the same cluster, with its own connection.
#[doc(hidden)]
pub struct Cluster {
    shared: Arc<Shared>,
    is_reachable: Arc<Mutex<bool>>,
}

struct Shared {
    uid: String,
    objects: Mutex<Objects>,
    nodes_changed: watch::Sender<()>,
}

#[derive(Clone, Default)]
struct Objects {
    version: u64,
    leases: HashMap<String, Lease>,
    nodes: BTreeMap<String, Node>,
    /// By Node.
    pods: HashMap<String, String>,
    time_to_list_pods: Option<Duration>,
    public: HashMap<String, BTreeMap<String, String>>,
    tokens: Vec<BTreeMap<String, String>>,
    has_no_signer: bool,
}

impl Clone for Cluster {
    fn clone(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            is_reachable: Arc::new(Mutex::new(true)),
        }
    }
}

#[allow(missing_docs, reason = "it is hidden from the documentation")]
impl Cluster {
    pub fn new(uid: &str) -> Self {
        Self::with(uid, Objects::default())
    }

    fn with(uid: &str, objects: Objects) -> Self {
        let shared = Shared {
            uid: uid.to_owned(),
            objects: Mutex::new(objects),
            nodes_changed: watch::Sender::new(()),
        };
        Self {
            shared: Arc::new(shared),
            is_reachable: Arc::new(Mutex::new(true)),
        }
    }

    pub fn uid(&self) -> &str {
        &self.shared.uid
    }

    /// A cluster restored from a backup of this one, which no kubelet knows of.
    pub fn restored_copy(&self) -> Self {
        let mut objects = self.shared.objects.lock().clone();
        for node in objects.nodes.values_mut() {
            node.heartbeat = Some(SystemTime::UNIX_EPOCH);
        }
        Self::with(&self.shared.uid, objects)
    }

    /// Cuts off, or lets back in, the providers that were started with this value.
    pub fn set_reachable(&self, is_reachable: bool) {
        *self.is_reachable.lock() = is_reachable;
        self.shared.nodes_changed.send_replace(());
    }

    /// Adds a Ready Node with no pods.
    pub fn join(&self, name: &str, provider_id: &str) {
        let node = Node {
            name: name.to_owned(),
            uid: format!("uid-{name}"),
            provider_id: provider_id.to_owned(),
            ..Node::default()
        };
        (self.shared.objects.lock().nodes).insert(name.to_owned(), node);
        self.set_ready(name, Some(true));
    }

    /// `None` is the status `Unknown`.
    pub fn set_ready(&self, node: &str, ready: Option<bool>) {
        self.edit(node, |node| {
            node.ready = ready;
            node.heartbeat = ready.map(|_| SystemTime::now()).or(node.heartbeat);
        });
    }

    pub fn set_deletion_taint(&self, node: &str, is_tainted: bool) {
        self.edit(node, |node| node.has_deletion_taint = is_tainted);
    }

    pub fn set_pod(&self, node: &str, pod: Option<&str>) {
        let pods = &mut self.shared.objects.lock().pods;
        pods.remove(node);
        pods.extend(pod.map(|pod| (node.to_owned(), pod.to_owned())));
    }

    pub fn slow_down_pod_lists(&self, delay: Duration) {
        self.shared.objects.lock().time_to_list_pods = Some(delay);
    }

    /// Sets one key of a ConfigMap in `kube-public`.
    pub fn publish(&self, name: &str, key: &str, value: &str) {
        let public = &mut self.shared.objects.lock().public;
        (public.entry(name.to_owned()).or_default()).insert(key.to_owned(), value.to_owned());
    }

    pub fn stop_signing_tokens(&self) {
        self.shared.objects.lock().has_no_signer = true;
    }

    /// The data of each bootstrap token's Secret.
    pub fn tokens(&self) -> Vec<BTreeMap<String, String>> {
        self.shared.objects.lock().tokens.clone()
    }

    pub fn remove_node(&self, node: &str) {
        self.shared.objects.lock().nodes.remove(node);
        self.shared.nodes_changed.send_replace(());
    }

    pub fn lease_annotations(&self, lease: &str) -> BTreeMap<String, String> {
        let lease = self.shared.objects.lock().leases.get(lease).cloned();
        lease.unwrap_or_default().annotations
    }

    pub fn remove_lease_annotation(&self, lease: &str, key: &str) {
        let mut objects = self.shared.objects.lock();
        let version = objects.next_version();
        if let Some(lease) = objects.leases.get_mut(lease) {
            lease.annotations.remove(key);
            lease.version = Some(version);
        }
    }

    pub fn remove_lease(&self, lease: &str) {
        self.shared.objects.lock().leases.remove(lease);
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Node)) {
        let mut objects = self.shared.objects.lock();
        let version = objects.next_version();
        if let Some(node) = objects.nodes.get_mut(name) {
            node.version = version;
            change(node);
        }
        self.shared.nodes_changed.send_replace(());
    }

    /// A value that shares this one's connection.
    pub(super) fn connection(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            is_reachable: self.is_reachable.clone(),
        }
    }

    fn objects(&self) -> Result<MutexGuard<'_, Objects>> {
        if *self.is_reachable.lock() {
            return Ok(self.shared.objects.lock());
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "the API server is unreachable",
        ))
    }
}

impl Objects {
    fn next_version(&mut self) -> String {
        self.version += 1;
        self.version.to_string()
    }
}

#[tonic::async_trait]
impl Api for Cluster {
    async fn allows(&self, _: &Permission) -> Result<bool> {
        self.objects().map(|_| true)
    }

    async fn cluster_uid(&self) -> Result<String> {
        self.objects().map(|_| self.shared.uid.clone())
    }

    async fn lease(&self, name: &str) -> Result<Option<Lease>> {
        Ok(self.objects()?.leases.get(name).cloned())
    }

    async fn write_lease(&self, name: &str, lease: &Lease) -> Result<bool> {
        let mut objects = self.objects()?;
        if objects.leases.get(name).and_then(|it| it.version.as_ref()) != lease.version.as_ref() {
            return Ok(false);
        }
        let mut lease = lease.clone();
        lease.version = Some(objects.next_version());
        objects.leases.insert(name.to_owned(), lease);
        Ok(true)
    }

    async fn public_config_map(&self, name: &str) -> Result<Option<BTreeMap<String, String>>> {
        Ok(self.objects()?.public.get(name).cloned())
    }

    async fn create_bootstrap_token(
        &self,
        name: &str,
        data: BTreeMap<String, String>,
    ) -> Result<()> {
        self.objects()?.tokens.push(data);
        if !self.objects()?.has_no_signer {
            let key = name.replace("bootstrap-token", "jws-kubeconfig");
            self.publish("cluster-info", &key, "signature");
        }
        Ok(())
    }

    fn watch_nodes(&self) -> BoxStream<'static, Result<NodeEvent>> {
        let mut changed = self.shared.nodes_changed.subscribe();
        changed.mark_changed();
        let next = |(cluster, mut changed): (Self, watch::Receiver<()>)| async move {
            changed.changed().await.ok()?;
            let all = cluster.nodes().await.map(NodeEvent::All);
            Some((all, (cluster, changed)))
        };
        stream::unfold((self.connection(), changed), next).boxed()
    }

    async fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.objects()?.nodes.values().cloned().collect())
    }

    async fn node(&self, name: &str) -> Result<Option<Node>> {
        Ok(self.objects()?.nodes.get(name).cloned())
    }

    async fn evictable_pod(&self, node: &str) -> Result<Option<String>> {
        let delay = self.objects()?.time_to_list_pods;
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        Ok(self.objects()?.pods.get(node).cloned())
    }

    async fn set_seen_in(&self, node: &Node, account: &str) -> Result<()> {
        drop(self.objects()?);
        self.edit(&node.name, |node| node.seen_in = Some(account.to_owned()));
        Ok(())
    }

    async fn delete_node(&self, node: &Node) -> Result<bool> {
        let is_unchanged = self.objects()?.nodes.get(&node.name) == Some(node);
        if is_unchanged {
            self.remove_node(&node.name);
        }
        Ok(is_unchanged)
    }
}
