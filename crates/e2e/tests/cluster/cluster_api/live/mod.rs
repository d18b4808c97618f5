//! The provider under Cluster API's own controllers and webhooks. The tests play only the
//! infrastructure provider, and the kubelets of its machines.

mod controllers;
mod deployments;
mod infrastructure;
mod kills;
mod pools;
mod real_autoscaler;
mod server;

use std::{fs, ops::Deref, path::Path, sync::atomic::AtomicU32};

use scalewright_e2e::until;
use scalewright_lab::Cluster;
use serde_json::{Value, json};

use super::{
    crds::{CURRENT, INFRASTRUCTURE},
    namespace::{Namespace, Provider, merge, name},
};
use crate::support::objects::holds;

/// A namespace that holds the Cluster `demo`, whose Nodes are in the same control plane.
pub struct Live {
    objects: Namespace,
    /// The version that the provider uses. Cluster API's webhook converts it to the stored one.
    version: &'static str,
    /// How many machines the infrastructure provider has started.
    pub made: AtomicU32,
}

impl Deref for Live {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.objects
    }
}

/// One write through v1beta1 costs many conversions, so use this sparingly.
async fn on_both_versions(test: impl AsyncFn(Live)) {
    let run = async |version| {
        let capi = Live::new().await;
        test(Live { version, ..capi }).await;
    };
    tokio::join!(run("v1beta2"), run("v1beta1"));
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

impl Live {
    async fn new() -> Self {
        Self::with_kubeconfig(&controllers::shared().await).await
    }

    /// Starts Cluster API in a control plane that does not have it.
    pub async fn in_cluster(cluster: &Cluster) -> Self {
        controllers::start(cluster).await;
        Self::with_kubeconfig(&cluster.kubeconfig()).await
    }

    async fn with_kubeconfig(admin: &Path) -> Self {
        let capi = Self {
            objects: Namespace::in_cluster(admin, CURRENT).await,
            version: CURRENT.version,
            made: AtomicU32::new(0),
        };
        capi.create(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "demo-kubeconfig", "labels": {capi.key("cluster-name"): "demo"}},
            "stringData": {"value": fs::read_to_string(admin).unwrap()},
        }))
        .await;
        capi.create(json!({
            "apiVersion": capi.api_version(),
            "kind": "Cluster",
            "metadata": {"name": "demo"},
            "spec": {"controlPlaneRef": capi.add_control_plane().await},
        }))
        .await;
        capi
    }

    async fn provider(&self) -> Provider {
        let edits = json!({"provider": {"apiVersion": self.version}});
        self.provider_with(edits).await
    }

    /// Makes a group with its infrastructure template, and returns its ID.
    async fn group(&self, kind: &str, name: &str, replicas: u32, mut edits: Value) -> String {
        let infrastructure = match kind {
            "MachinePool" => self.add_pool(name).await,
            _ => self.add_template(name).await,
        };
        merge(&mut edits, made_from(infrastructure));
        self.objects.group(kind, name, replicas, edits).await
    }

    /// Makes the MachineDeployment `web`, and returns its ID and the names of its running Machines.
    pub async fn web(&self, replicas: u32) -> (String, Vec<String>) {
        let id = self.group("MachineDeployment", "web", replicas, json!({}));
        (id.await, self.settle(replicas).await)
    }

    /// Plays until the controllers want this many Machines and have them, all with Nodes.
    async fn settle(&self, replicas: u32) -> Vec<String> {
        let has_joined =
            |machine: &Value| machine["status"]["nodeRef"].is_object() && !is_deleting(machine);
        let what = format!("{replicas} running Machines");
        self.play_until(&what, async || {
            let owners = [
                self.list("MachineSet").await,
                self.list("MachinePool").await,
            ]
            .concat();
            let wanted = owners.iter().map(|it| it["spec"]["replicas"].as_u64());
            let machines = self.list("Machine").await;
            wanted.sum::<Option<u64>>() == Some(replicas.into())
                && machines.len() == replicas as usize
                && machines.iter().all(has_joined)
        })
        .await;
        self.machine_names().await
    }

    /// Waits for the controllers alone, so new Machines stay pending.
    async fn until_machines(&self, count: usize) {
        let has_them = async || self.machine_names().await.len() == count;
        until(&format!("{count} Machines"), has_them).await;
    }

    /// Stops or resumes the controller of the only MachineSet, as if it were behind with its work.
    async fn pause_set(&self, paused: bool) {
        let [set] = self.list("MachineSet").await.try_into().unwrap();
        let annotation = json!({self.key("paused"): paused.then_some("")});
        self.annotate("MachineSet", name(&set), annotation).await;
        until("the controller to notice", async || {
            let set = self.get("MachineSet", name(&set)).await;
            holds(&set, "Paused") == paused
        })
        .await;
    }
}

/// The edit that points a group at an object of the infrastructure provider.
fn made_from(reference: Value) -> Value {
    json!({"spec": {"template": {"spec": {"infrastructureRef": reference}}}})
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": INFRASTRUCTURE, "kind": kind, "name": name})
}
