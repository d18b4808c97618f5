//! Manifests for a scenario, and ways to read what became of them.

use serde_json::{Value, json};

pub use crate::support::objects::*;

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const SCENARIO: &str = "example.com/scenario";

pub fn class(name: &str, parameters: Value) -> Value {
    json!({
        "apiVersion": "scalewright.dev/v1",
        "kind": "NodeClass",
        "metadata": {"name": name},
        "spec": {"parameters": parameters},
    })
}

pub fn class_ref(name: &str) -> Value {
    json!({"group": "scalewright.dev", "kind": "NodeClass", "name": name})
}

pub fn secret(name: &str, token: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"token": token}})
}

/// A pool that never consolidates, since Karpenter weighs one such decision at a time.
pub fn pool(scenario: &str, class: &str, requirements: &[(&str, &str)]) -> Value {
    let requirements: Vec<_> = requirements
        .iter()
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}))
        .collect();
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": scenario},
        "spec": {
            "template": {
                "metadata": {"labels": {SCENARIO: scenario}},
                "spec": {"nodeClassRef": class_ref(class), "requirements": requirements},
            },
            "disruption": {"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]},
        },
    })
}

/// One pod, which only its scenario's Nodes can run.
pub fn deployment(name: &str, scenario: &str, resources: Value) -> Value {
    let labels = json!({"app": name});
    let container =
        json!({"name": "main", "image": "example.com/main", "resources": {"limits": resources}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"nodeSelector": {SCENARIO: scenario}, "containers": [container]},
            },
        },
    })
}

pub fn provider_id(claim: &Value) -> &str {
    claim["status"]["providerID"].as_str().unwrap()
}
