//! The provider's real program, attached to a real control plane.

mod dead_nodes;
mod guards;

use scalewright_e2e::{Sandbox, nodes, until};
use scalewright_lab::Cluster;
use serde_json::{Value, json};

use crate::support::{
    api::{KubeApi, NODES},
    control_plane,
    objects::name,
};

const FLAGS: &str = "--insecure --kubeconfig kubeconfig";
/// What the provider writes on a Node of its own, as proof for removing it later.
pub const SEEN_IN: &str = "scalewright.dev/seen-in";

async fn cluster_for(sandbox: &Sandbox) -> (Cluster, KubeApi) {
    let cluster = control_plane::start().await;
    std::fs::copy(cluster.kubeconfig(), sandbox.path("kubeconfig")).unwrap();
    let api = KubeApi(cluster.client());
    (cluster, api)
}

impl KubeApi {
    async fn add_node(&self, name: &str, provider_id: &str, ready: &str) {
        let node = nodes::node(name, provider_id, ready);
        self.post(NODES, node).await;
    }

    async fn set_ready(&self, node: &str, ready: &str) {
        let status = json!({"status": nodes::status(ready)});
        self.patch(&format!("{NODES}/{node}/status"), status).await;
    }

    async fn node_names(&self) -> Vec<String> {
        let nodes = self.list(NODES).await;
        nodes.iter().map(|node| name(node).to_owned()).collect()
    }

    async fn until_annotated(&self, count: usize) {
        let is_annotated = |node: &&Value| node["metadata"]["annotations"][SEEN_IN].is_string();
        until("the annotations", async || {
            self.list(NODES).await.iter().filter(is_annotated).count() == count
        })
        .await;
    }
}
