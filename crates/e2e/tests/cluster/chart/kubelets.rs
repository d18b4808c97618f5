//! Plays the kubelets. The lab's own must stand between autoscaler and provider, and here those
//! two have to meet directly, with the chart's certificates.

use std::collections::BTreeSet;
use std::sync::Weak;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use scalewright_e2e::nodes;
use scalewright_sim::{Machine, State};
use serde_json::{Value, json};

use super::cluster::TestCluster;
use crate::support::api::{CLAIMS, CSI_NODES, NODES};
use crate::support::objects::{holds, text};

pub const FIXED_NODE: &str = "fixed";

/// A pod whose image has this tag never gets ready.
pub const BROKEN: &str = ":broken";

/// Objects change under these calls, so one that fails is left to the next round.
pub async fn run(cluster: Weak<TestCluster>) {
    let mut joined = BTreeSet::new();
    while let Some(cluster) = cluster.upgrade() {
        for node in wanted_nodes(&cluster).await {
            if joined.insert(node["metadata"]["name"].to_string()) {
                let csi_node = nodes::csi_node(text(&node["metadata"]["name"]));
                cluster.post(CSI_NODES, csi_node).await;
                cluster.post(NODES, node).await;
            }
        }
        for node in cluster.list(NODES).await {
            tend_node(&cluster, &node).await.ok();
        }
        for pod in cluster.list("/api/v1/pods").await {
            tend_pod(&cluster, &pod).await.ok();
        }
        drop(cluster);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

async fn wanted_nodes(cluster: &TestCluster) -> Vec<Value> {
    let role = "node-role.kubernetes.io/control-plane";
    let taints = json!([{"key": role, "effect": "NoSchedule"}]);
    let room = json!({"cpu": "8", "memory": "16Gi", "pods": "110"});
    let mut wanted = vec![node(FIXED_NODE, "", json!({role: ""}), taints, &room)];
    let inventory = cluster.cloud.inventory();
    for machine in inventory.launched() {
        if machine.state == State::Running && !cluster.joins_fail.load(Ordering::SeqCst) {
            wanted.extend(node_of(cluster, machine).await);
        }
    }
    wanted
}

async fn node_of(cluster: &TestCluster, machine: &Machine) -> Option<Value> {
    let (name, id) = (&machine.name, &machine.provider_id);
    if !machine.tags.contains(&"scalewright-owner:karpenter".into()) {
        let room = json!({"cpu": "2", "memory": "4Gi", "pods": "110"});
        let labels = json!({"example.com/scaled": "true"});
        return Some(node(name, id, labels, json!([]), &room));
    }
    let claims = cluster.list(CLAIMS).await;
    let claim = claims
        .iter()
        .find(|one| one["status"]["providerID"] == *id)?;
    let taints = json!([{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}]);
    let labels = claim["metadata"]["labels"].clone();
    let room = &claim["status"]["allocatable"];
    Some(node(name, id, labels, taints, room))
}

pub fn node(name: &str, id: &str, mut labels: Value, taints: Value, room: &Value) -> Value {
    labels["kubernetes.io/hostname"] = name.into();
    let mut node = nodes::node(name, id, "True");
    node["metadata"]["labels"] = labels;
    node["spec"]["taints"] = taints;
    node["status"]["capacity"] = room.clone();
    node["status"]["allocatable"] = room.clone();
    node
}

/// Keeps the Node's lease, or says at once that its machine has fallen silent.
async fn tend_node(cluster: &TestCluster, node: &Value) -> kube::Result<Value> {
    let name = text(&node["metadata"]["name"]);
    let is_gone = |machine: &Machine| node["spec"]["providerID"] == machine.provider_id;
    if cluster.cloud.inventory().deleted.iter().any(is_gone) {
        if !holds(node, "Ready") {
            return Ok(Value::Null);
        }
        let status = json!({"status": nodes::status("Unknown")});
        let path = format!("{NODES}/{name}/status");
        return cluster.call("PATCH", &path, status).await;
    }
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
    let lease = json!({"metadata": {"name": name}, "spec": {"renewTime": now}});
    let path = format!("{leases}/{name}");
    match cluster.call("PATCH", &path, lease.clone()).await {
        Err(_) => cluster.call("POST", leases, lease).await,
        renewed => renewed,
    }
}

async fn tend_pod(cluster: &TestCluster, pod: &Value) -> kube::Result<()> {
    let (about, spec) = (&pod["metadata"], &pod["spec"]);
    let (namespace, name) = (text(&about["namespace"]), text(&about["name"]));
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    if !about["deletionTimestamp"].is_null() {
        if !cluster.pods_linger.load(Ordering::SeqCst) {
            // A StatefulSet's next pod has the same name.
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": about["uid"]}});
            cluster.call("DELETE", &path, options).await?;
        }
    } else if spec["nodeName"].is_string() && pod["status"]["phase"] == "Pending" {
        let is_broken = text(&spec["containers"][0]["image"]).ends_with(BROKEN);
        let mut status = nodes::status(if is_broken { "False" } else { "True" });
        status["phase"] = json!("Running");
        let running = json!({
            "metadata": {"resourceVersion": about["resourceVersion"]},
            "status": status,
        });
        cluster
            .call("PATCH", &format!("{path}/status"), running)
            .await?;
    }
    Ok(())
}
