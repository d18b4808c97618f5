//! Plays the kubelets. The lab's own must stand between autoscaler and provider, and here those
//! two have to meet directly, with the chart's certificates.

use std::collections::BTreeSet;
use std::sync::Weak;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use scalewright_sim::{Machine, State};
use serde_json::{Value, json};

use crate::helm::{items, text};
use crate::site::Site;

pub const FIXED_NODE: &str = "fixed";

/// A pod whose image has this tag never gets ready.
pub const BROKEN: &str = ":broken";

const NODES: &str = "/api/v1/nodes";
pub const CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";

/// Objects change under these calls, so one that fails is left to the next round.
pub async fn run(site: Weak<Site>) {
    let mut joined = BTreeSet::new();
    while let Some(site) = site.upgrade() {
        for node in wanted_nodes(&site).await {
            if joined.insert(node["metadata"]["name"].to_string()) {
                site.post(NODES, node).await;
            }
        }
        for node in site.list(NODES).await {
            tend_node(&site, &node).await.ok();
        }
        for pod in site.list("/api/v1/pods").await {
            tend_pod(&site, &pod).await.ok();
        }
        drop(site);
        tokio::time::sleep(Duration::from_millis(300)).await;
    }
}

async fn wanted_nodes(site: &Site) -> Vec<Value> {
    let role = "node-role.kubernetes.io/control-plane";
    let taints = json!([{"key": role, "effect": "NoSchedule"}]);
    let room = json!({"cpu": "8", "memory": "16Gi", "pods": "110"});
    let mut nodes = vec![node(FIXED_NODE, "", json!({role: ""}), taints, &room)];
    let inventory = site.cloud.inventory();
    for machine in inventory.launched() {
        if machine.state == State::Running && !site.joins_fail.load(Ordering::SeqCst) {
            nodes.extend(node_of(site, machine).await);
        }
    }
    nodes
}

async fn node_of(site: &Site, machine: &Machine) -> Option<Value> {
    let (name, id) = (&machine.name, &machine.provider_id);
    if !machine.tags.contains(&"scalewright-owner:karpenter".into()) {
        let room = json!({"cpu": "2", "memory": "4Gi", "pods": "110"});
        let labels = json!({"example.com/scaled": "true"});
        return Some(node(name, id, labels, json!([]), &room));
    }
    let claims = site.list(CLAIMS).await;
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
    json!({
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": id, "taints": taints},
        "status": {"capacity": room, "allocatable": room, "conditions": [condition("Ready", "True")]},
    })
}

fn condition(kind: &str, status: &str) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    json!({"type": kind, "status": status, "lastTransitionTime": now})
}

/// Keeps the Node's lease, or says at once that its machine has fallen silent.
async fn tend_node(site: &Site, node: &Value) -> kube::Result<Value> {
    let name = text(&node["metadata"]["name"]);
    let is_gone = |machine: &Machine| node["spec"]["providerID"] == machine.provider_id;
    if site.cloud.inventory().deleted.iter().any(is_gone) {
        if items(&node["status"]["conditions"]).all(|one| one["status"] != "True") {
            return Ok(Value::Null);
        }
        let status = json!({"status": {"conditions": [condition("Ready", "Unknown")]}});
        let path = format!("{NODES}/{name}/status");
        return site.call("PATCH", &path, status).await;
    }
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
    let now = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
    let lease = json!({"metadata": {"name": name}, "spec": {"renewTime": now}});
    let path = format!("{leases}/{name}");
    match site.call("PATCH", &path, lease.clone()).await {
        Err(_) => site.call("POST", leases, lease).await,
        renewed => renewed,
    }
}

async fn tend_pod(site: &Site, pod: &Value) -> kube::Result<()> {
    let (about, spec) = (&pod["metadata"], &pod["spec"]);
    let (namespace, name) = (text(&about["namespace"]), text(&about["name"]));
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    if !about["deletionTimestamp"].is_null() {
        if !site.pods_linger.load(Ordering::SeqCst) {
            // A StatefulSet's next pod has the same name.
            let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": about["uid"]}});
            site.call("DELETE", &path, options).await?;
        }
    } else if spec["nodeName"].is_string() && pod["status"]["phase"] == "Pending" {
        let is_broken = text(&spec["containers"][0]["image"]).ends_with(BROKEN);
        let ready = condition("Ready", if is_broken { "False" } else { "True" });
        let running = json!({
            "metadata": {"resourceVersion": about["resourceVersion"]},
            "status": {"phase": "Running", "conditions": [ready]},
        });
        site.call("PATCH", &format!("{path}/status"), running)
            .await?;
    }
    Ok(())
}
