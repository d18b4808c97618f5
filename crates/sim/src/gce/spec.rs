//! What an instance is to be, read from an insert's body or from a template.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{catalog, link};

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// A bare name, once checked.
    pub machine_type: String,
    pub labels: BTreeMap<String, String>,
    pub metadata: Metadata,
    pub scheduling: Map<String, Value>,
    pub disks: Vec<Map<String, Value>>,
    pub network_interfaces: Vec<Map<String, Value>>,
    pub guest_accelerators: Vec<Accelerator>,
    pub service_accounts: Vec<Value>,
    pub tags: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub items: Vec<Item>,
}

#[derive(Clone, Deserialize)]
pub struct Item {
    pub key: String,
    #[serde(default)]
    pub value: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Accelerator {
    pub accelerator_type: String,
    pub accelerator_count: u16,
}

impl Spec {
    /// Reads and checks an `Instance`, in which types are URLs.
    pub fn from_instance(zone: &str, body: &Value) -> Result<Self, String> {
        let mut spec = Self::deserialize(body)
            .map_err(|error| format!("Invalid value in 'resource': {error}"))?;
        spec.machine_type = name_in(&spec.machine_type, zone, "machineTypes")?.to_owned();
        if catalog::find_type(zone, &spec.machine_type).is_none() {
            return Err(format!(
                "Machine type with name '{}' does not exist in zone '{zone}'.",
                spec.machine_type
            ));
        }
        for accelerator in &spec.guest_accelerators {
            let name = name_in(&accelerator.accelerator_type, zone, "acceleratorTypes")?;
            if !catalog::accelerators(zone).contains(&name) {
                return Err(format!(
                    "Accelerator type '{name}' does not exist in zone '{zone}'."
                ));
            }
        }
        if spec.disks.is_empty() || spec.network_interfaces.is_empty() {
            return Err(
                "An instance needs at least one entry in 'disks' and in 'networkInterfaces'."
                    .into(),
            );
        }
        for disk_type in spec
            .disks
            .iter()
            .filter_map(|disk| disk.get("initializeParams")?["diskType"].as_str())
        {
            name_in(disk_type, zone, "diskTypes")?;
        }
        check_labels(&spec.labels)?;
        check_metadata(&spec.metadata.items)?;
        Ok(spec)
    }

    pub fn is_spot(&self) -> bool {
        self.schedules("provisioningModel", "SPOT")
            || self.scheduling.get("preemptible") == Some(&json!(true))
    }

    pub fn schedules(&self, field: &str, value: &str) -> bool {
        self.scheduling.get(field).is_some_and(|set| set == value)
    }
}

/// The last part of a full or partial URL, which must lie in this zone's collection.
pub fn name_in<'a>(url: &'a str, zone: &str, collection: &str) -> Result<&'a str, String> {
    let parent = format!("zones/{zone}/{collection}");
    let name = within_project(url)
        .strip_prefix(&parent)
        .and_then(|rest| rest.strip_prefix('/'));
    name.filter(|name| !name.is_empty() && !name.contains('/'))
        .ok_or_else(|| {
            format!("Invalid value '{url}'. The URL is malformed: it must end with {parent}/NAME.")
        })
}

pub fn within_project(url: &str) -> &str {
    url.split_once("projects/demo/")
        .map_or(url, |(_, path)| path)
}

/// A template's properties as an `Instance`: its bare type names become URLs.
pub fn in_zone(properties: &Value, zone: &str) -> Value {
    let qualify = |value: Option<&mut Value>, collection: &str| {
        if let Some(Value::String(name)) = value {
            *name = link(format_args!("zones/{zone}/{collection}/{name}"));
        }
    };
    let mut body = properties.clone();
    qualify(body.get_mut("machineType"), "machineTypes");
    for (list, field, collection) in [
        ("guestAccelerators", "/acceleratorType", "acceleratorTypes"),
        ("disks", "/initializeParams/diskType", "diskTypes"),
    ] {
        for item in body
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            qualify(item.pointer_mut(field), collection);
        }
    }
    body
}

/// A JSON merge patch in which `labels`, like any list, replaces the whole value.
pub fn merge(base: &mut Value, patch: &Map<String, Value>) {
    let Value::Object(base) = base else { return };
    for (key, value) in patch {
        match (base.get_mut(key), value) {
            (_, Value::Null) => drop(base.remove(key)),
            (Some(old @ Value::Object(_)), Value::Object(patch)) if key != "labels" => {
                merge(old, patch)
            }
            _ => drop(base.insert(key.clone(), value.clone())),
        }
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    let valid = name.len() <= 63
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    valid.then_some(()).ok_or_else(|| {
        format!("Invalid name '{name}'. It must match [a-z]([-a-z0-9]{{0,61}}[a-z0-9])?.")
    })
}

fn check_labels(labels: &BTreeMap<String, String>) -> Result<(), String> {
    if labels.len() > 64 {
        return Err("An instance has at most 64 labels.".into());
    }
    let fits = |text: &str| {
        text.len() <= 63
            && text
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "_-".contains(c))
    };
    match labels
        .iter()
        .find(|(key, value)| !fits(key) || !fits(value) || !key.starts_with(char::is_lowercase))
    {
        Some((key, value)) => Err(format!(
            "Invalid label '{key}': '{value}'. Use up to 63 lowercase letters, digits, _ or -."
        )),
        None => Ok(()),
    }
}

fn check_metadata(items: &[Item]) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for Item { key, value } in items {
        let valid = (1..=128).contains(&key.len())
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !valid || !seen.insert(key) {
            return Err(format!("The metadata key '{key}' is invalid or repeated."));
        }
        if value.len() > 256 * 1024 {
            return Err(format!(
                "The metadata value of '{key}' is larger than 256 KiB."
            ));
        }
    }
    let total: usize = items
        .iter()
        .map(|item| item.key.len() + item.value.len())
        .sum();
    if total >= 512 * 1024 {
        Err("The metadata must be smaller than 512 KB in all.".into())
    } else {
        Ok(())
    }
}
