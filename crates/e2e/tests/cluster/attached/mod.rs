//! The provider's real program, attached to a real control plane.

mod dead_nodes;
mod guards;
#[allow(dead_code, reason = "the other test binary uses the rest")]
#[path = "../program/support.rs"]
mod support;

use std::path::Path;

use k8s_openapi::{api::core::v1::Node, apimachinery::pkg::apis::meta::v1::Time};
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use scalewright_lab::{Cluster, Installer};
use serde_json::json;
use support::{Site, until};

const FLAGS: &str = "--insecure --kubeconfig kubeconfig";

async fn cluster_for(site: &Site) -> (Cluster, Nodes) {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools");
    let installer = Installer::new(cache.join("lab"));
    let programs = installer.pinned_control_plane().await.unwrap();
    let cluster = Cluster::start(&programs, None).await.unwrap();
    std::fs::copy(cluster.kubeconfig(), site.path("kubeconfig")).unwrap();
    let nodes = Nodes(Api::all(cluster.client()));
    (cluster, nodes)
}

struct Nodes(Api<Node>);

impl Nodes {
    async fn add(&self, name: &str, provider_id: &str) {
        let node = json!({"metadata": {"name": name}, "spec": {"providerID": provider_id}});
        let node = serde_json::from_value(node).unwrap();
        self.0.create(&PostParams::default(), &node).await.unwrap();
        self.set_ready(name, "Unknown").await;
    }

    async fn set_ready(&self, name: &str, status: &str) {
        let now = Time(std::time::SystemTime::now().try_into().unwrap());
        let ready = json!({"type": "Ready", "status": status, "lastHeartbeatTime": now});
        let patch = json!({"status": {"conditions": [ready]}});
        let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
        self.0.patch_status(name, &params, &patch).await.unwrap();
    }

    async fn all(&self) -> Vec<Node> {
        self.0.list(&ListParams::default()).await.unwrap().items
    }

    async fn names(&self) -> Vec<String> {
        self.all().await.iter().map(Node::name_any).collect()
    }

    async fn until_tied(&self, count: usize) {
        let is_tied = |node: &&Node| node.annotations().contains_key("scalewright.dev/seen-in");
        until("the annotations", async || {
            self.all().await.iter().filter(is_tied).count() == count
        })
        .await;
    }
}
