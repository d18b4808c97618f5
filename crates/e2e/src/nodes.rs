//! What a kubelet tells the API server, for the tests that play one without the lab.

use std::time::SystemTime;

use serde_json::{Value, json};

/// `ready` is `True`, `False` or `Unknown`.
pub fn node(name: &str, provider_id: &str, ready: &str) -> Value {
    json!({
        "metadata": {"name": name},
        "spec": {"providerID": provider_id},
        "status": status(ready),
    })
}

/// Cluster Autoscaler 1.37 stops at a Node that lacks this.
pub fn csi_node(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"drivers": []}})
}

/// The status of a Node or a pod whose `Ready` condition has just become `ready`.
pub fn status(ready: &str) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    json!({"conditions": [{
        "type": "Ready",
        "status": ready,
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    }]})
}
