//! `--remove-dead-nodes` on a real control plane, where nothing else removes a Node.

#[allow(dead_code, reason = "the other test binary uses the rest")]
#[path = "../program/support.rs"]
mod support;

use std::{collections::HashMap, path::Path};

use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{ListParams, Patch, PatchParams, PostParams},
};
use scalewright::proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_lab::{Cluster, Installer, Lab, Provider};
use scalewright_sim::{Plant, Setting};
use serde_json::json;
use support::{Caller, Program, Site, marked, until};

const FLAGS: &str = "--insecure --remove-dead-nodes";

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
        let patch = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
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

/// Each round names the account at least once, and at most twice.
async fn wait_for_whole_rounds(program: &Program) {
    let series = r#"cloud_calls_total{operation="account",result="OK"}"#;
    let before = program.metric(series).await.unwrap_or_default();
    program
        .until_metric(series, |now| now >= before + 5.0)
        .await;
}

#[tokio::test]
async fn a_scaled_down_machine_s_node_is_removed_in_a_lab_that_keeps_nodes() {
    let site = Site::new().await;
    let (cluster, nodes) = cluster_for(&site).await;
    let program = site.start(FLAGS).await;
    let provider = Provider::new(&program.address, None).unwrap();
    let lab = Lab::start(cluster, provider, |_| {}).await.unwrap();
    lab.keep_nodes();
    let address = format!("http://{}", lab.provider_address());
    let mut caller = Caller(CloudProviderClient::connect(address).await.unwrap());

    caller.increase("web", 2).await.unwrap();
    let machines = caller.until_running("web", 2).await;
    nodes.until_tied(2).await;
    // A stored value, whose first part rests on how the compiler spells a type.
    let home = nodes.all().await[0].annotations()["scalewright.dev/seen-in"].clone();
    assert_eq!(
        home,
        "digitalocean_provider/7ea30000-0000-4000-8000-000000000001"
    );
    caller.delete("web", &machines[..1]).await.unwrap();
    caller.until_running("web", 1).await;
    let removed = "dead_nodes_removed_total";
    program.until_metric(removed, |count| count == 1.0).await;
    let left = nodes.all().await.into_iter();
    let left = Vec::from_iter(left.filter_map(|node| node.spec?.provider_id));
    assert_eq!(left, machines[1..]);
}

#[tokio::test]
async fn only_proof_from_the_machine_s_own_account_removes_a_node() {
    let site = Site::new().await;
    let complaint = site.run("--validate --remove-dead-nodes").await;
    assert!(complaint.unwrap_err().contains("finding the cluster"));
    let (_cluster, nodes) = cluster_for(&site).await;
    site.run("--validate --remove-dead-nodes").await.unwrap();

    let other_token = site.sim.add_account("other").unwrap();
    let karpenter = Plant::new(1)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:karpenter");
    let plants = [
        ("dead", marked(1)),
        ("dead-but-ready", marked(1)),
        ("disowned", marked(1)),
        ("karpenter", karpenter),
        ("other-account", marked(1).account("other")),
        ("switched-off", marked(1)),
    ];
    let mut ids = HashMap::new();
    for (name, plant) in plants {
        let id = site.sim.plant(plant).unwrap().remove(0);
        let machines = site.sim.inventory().machines;
        let machine = machines
            .iter()
            .find(|it| it.id == id || it.provider_id == id);
        nodes.add(name, &machine.unwrap().provider_id).await;
        ids.insert(name, id);
    }
    nodes.add("other-cloud", "acme://1").await;
    let mut expected = nodes.names().await;
    let program = site.start(FLAGS).await;
    nodes.until_tied(4).await;
    drop(program);

    // While the provider is down.
    for name in ["dead", "dead-but-ready", "karpenter"] {
        site.sim.destroy(&ids[name]).unwrap();
    }
    site.sim.untag(&ids["disowned"], None).unwrap();
    site.sim.power_off(&ids["switched-off"]).unwrap();
    nodes.set_ready("dead-but-ready", "True").await;

    // To another account's token, every one of these machines is missing.
    site.write("token", &other_token);
    let program = site.start(FLAGS).await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, expected);
    drop(program);

    site.write("token", &site.sim.token());
    let failing_reads = Setting::new("forbidden").route("droplets.get");
    site.sim.set(failing_reads).unwrap();
    let program = site.start(FLAGS).await;
    program
        .until_logged("could not read a Node's machine")
        .await;
    wait_for_whole_rounds(&program).await;
    assert_eq!(nodes.names().await, expected);

    site.sim.clear_all();
    program.until_logged("removed the Node").await;
    wait_for_whole_rounds(&program).await;
    expected.retain(|name| name != "dead");
    assert_eq!(nodes.names().await, expected);

    nodes.set_ready("dead-but-ready", "False").await;
    expected.retain(|name| name != "dead-but-ready");
    until("the last removal", async || nodes.names().await == expected).await;
}

#[tokio::test]
async fn without_the_account_s_name_only_what_this_process_saw_is_removed() {
    let site = Site::new().await;
    let (_cluster, nodes) = cluster_for(&site).await;
    let no_scope = Setting::new("forbidden").route("account.get");
    site.sim.set(no_scope).unwrap();
    site.sim.plant(marked(2)).unwrap();
    let program = site.start(FLAGS).await;
    let machines = program.caller().until_running("web", 2).await;
    nodes.add("first", &machines[0]).await;
    nodes.add("second", &machines[1]).await;
    wait_for_whole_rounds(&program).await;
    nodes.until_tied(0).await;

    site.sim.destroy(&machines[0]).unwrap();
    program.caller().until_running("web", 1).await;
    program.until_logged("removed the Node").await;
    drop(program);

    site.sim.destroy(&machines[1]).unwrap();
    wait_for_whole_rounds(&site.start(FLAGS).await).await;
    assert_eq!(nodes.names().await, ["second"]);
}
