//! The Node that a group's next Machine would make.

use std::collections::BTreeMap;

use scalewright::{InstanceType, NodeGroup, Quantity, Resources, Taint};
use serde_json::Value;

use crate::{keys::CAPACITY, model::Family};

const ARCHITECTURE: &str = "kubernetes.io/arch";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The kubelet's default eviction threshold is 10% of the disk, and the file system takes some.
const DISK_OVERHEAD: f64 = 0.15;

/// Fills in a group's labels, taints and, if its size is known, instance type. `status` is that
/// of the infrastructure template.
pub fn describe(
    group: &mut NodeGroup,
    family: &Family,
    status: &Value,
    default_architecture: &str,
    notes: &mut Vec<String>,
) {
    group.labels = labels(family, status, notes);
    group.taints = taints(family, notes);
    let mut sold = match size(family, status) {
        Ok(sold) => sold,
        Err(problem) => return notes.push(problem),
    };
    if sold.resources.get("cpu").is_none() || sold.resources.get("memory").is_none() {
        return;
    }
    let label = |key| group.labels.get(key).map(String::as_str);
    sold.name = label(INSTANCE_TYPE).unwrap_or_default().to_owned();
    sold.architecture = label(ARCHITECTURE)
        .unwrap_or(default_architecture)
        .to_owned();
    group.instance_type = Some(sold);
}

fn capacity<'a>(family: &'a Family, key: &str) -> Option<&'a str> {
    let value = family.annotation(&format!("{CAPACITY}/{key}"))?.trim();
    (!value.is_empty()).then_some(value)
}

fn size(family: &Family, status: &Value) -> Result<InstanceType, String> {
    let mut resources = Resources::new();
    for (name, amount) in status["capacity"].as_object().into_iter().flatten() {
        // A quantity may be a bare number, as in `cpu: 4`.
        let text = amount
            .as_str()
            .map_or_else(|| amount.to_string(), str::to_owned);
        if let Some(amount) = text
            .parse::<Quantity>()
            .ok()
            .filter(|amount| !amount.is_zero())
        {
            resources.insert(name, amount);
        }
    }
    // The status describes the whole machine, of which pods get only a part.
    let mut sold = InstanceType::new("", resources);
    sold.reserve_for_kubelet();
    if let Some(disk) = sold.resources.get("ephemeral-storage") {
        let kept = Quantity::bytes((disk.as_f64() * DISK_OVERHEAD) as u64);
        sold.overhead.insert("ephemeral-storage", kept);
    }

    let annotations = [
        ("cpu", Some("cpu")),
        ("memory", Some("memory")),
        ("ephemeral-disk", Some("ephemeral-storage")),
        ("maxPods", Some("pods")),
        ("gpu-count", capacity(family, "gpu-type")),
    ];
    for (key, resource) in annotations {
        let (Some(text), Some(resource)) = (capacity(family, key), resource) else {
            continue;
        };
        match text.parse::<Quantity>() {
            Ok(amount) if amount.is_zero() => {}
            // An annotation states what is left for pods, so nothing more comes off it.
            Ok(amount) => {
                sold.resources.insert(resource, amount);
                if sold.overhead.get(resource).is_some() {
                    sold.overhead.insert(resource, Quantity::default());
                }
            }
            Err(error) => return Err(format!("`{CAPACITY}/{key}`: {error}")),
        }
    }
    Ok(sold)
}

fn labels(family: &Family, status: &Value, notes: &mut Vec<String>) -> BTreeMap<String, String> {
    let node_info = [
        (ARCHITECTURE, "architecture"),
        ("kubernetes.io/os", "operatingSystem"),
    ];
    let from_status = node_info.into_iter().filter_map(|(key, field)| {
        let value = status["nodeInfo"][field].as_str()?;
        (!value.is_empty()).then_some((key, value))
    });
    let written = family.object.data["spec"]["template"]["metadata"]["labels"].as_object();
    let managed = (written.into_iter().flatten())
        .filter(|(key, _)| reaches_the_node(key))
        .filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let annotated = entries(family, "labels").filter_map(|entry| {
        let pair = entry.split_once('=');
        if pair.is_none() {
            notes.push(format!("the label `{entry}` is ignored: write KEY=VALUE"));
        }
        pair
    });
    (from_status.chain(managed).chain(annotated))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

/// Whether Cluster API copies a Machine's label to its Node.
fn reaches_the_node(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    let is_under = |parent: &str| domain == parent || domain.ends_with(&format!(".{parent}"));
    domain == "node-role.kubernetes.io"
        || is_under("node-restriction.kubernetes.io")
        || is_under("node.cluster.x-k8s.io")
}

fn taints(family: &Family, notes: &mut Vec<String>) -> Vec<Taint> {
    let written = family.object.data["spec"]["template"]["spec"]["taints"].as_array();
    let from_spec = written.into_iter().flatten().map(|taint| {
        ["key", "value", "effect"].map(|field| taint[field].as_str().unwrap_or_default())
    });
    let annotated = entries(family, "taints").map(|entry| {
        let (pair, effect) = entry.split_once(':').unwrap_or((entry, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        [key, value, effect]
    });
    let mut taints = Vec::<Taint>::new();
    for [key, value, effect] in from_spec.chain(annotated) {
        match Taint::parse(key, value, effect) {
            Ok(taint) => {
                taints.retain(|old| (&old.key, old.effect) != (&taint.key, taint.effect));
                taints.push(taint);
            }
            Err(error) => notes.push(format!("the taint `{key}` is ignored: {error}")),
        }
    }
    taints
}

fn entries<'a>(family: &'a Family, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let entries = capacity(family, key).unwrap_or_default().split(',');
    entries.map(str::trim).filter(|entry| !entry.is_empty())
}
