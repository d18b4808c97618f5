//! Manifests for a story, and ways to read what became of them.

use serde_json::{Value, json};

pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const STORY: &str = "example.com/story";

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
pub fn pool(story: &str, class: &str, requirements: &[(&str, &str)]) -> Value {
    let requirements: Vec<_> = requirements
        .iter()
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}))
        .collect();
    json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": story},
        "spec": {
            "template": {
                "metadata": {"labels": {STORY: story}},
                "spec": {"nodeClassRef": class_ref(class), "requirements": requirements},
            },
            "disruption": {"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]},
        },
    })
}

/// One pod, which only its story's Nodes can run.
pub fn deployment(name: &str, story: &str, resources: Value) -> Value {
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
                "spec": {"nodeSelector": {STORY: story}, "containers": [container]},
            },
        },
    })
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut all = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|one| one["type"] == kind).unwrap_or(&Value::Null)
}

pub fn holds(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn label<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["labels"][key]
        .as_str()
        .unwrap_or_default()
}

pub fn provider_id(claim: &Value) -> &str {
    claim["status"]["providerID"].as_str().unwrap()
}
