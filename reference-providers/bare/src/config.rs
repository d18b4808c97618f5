//! The configuration file. It is checked at start-up, since the autoscaler would take a bad
//! template in silence, and simply never grow the group.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Deserializer, de};

use crate::quantity::Quantity;
use crate::template::{GPU_LABEL, INSTANCE_TYPE_LABEL, ZONE_LABEL};

pub const GPU: &str = "nvidia.com/gpu";
/// Keeps the list of a group's instances well under the autoscaler's limit of 4 MiB.
const LARGEST_GROUP: i32 = 5000;
const HIGHEST_PRICE: f64 = 1e12;
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const NAME: &str = "^[[:alnum:]]([-_.[:alnum:]]{0,61}[[:alnum:]])?$";
const DOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

pub type Resources = BTreeMap<String, Quantity>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    #[serde(default, deserialize_with = "duration")]
    pub boot_time: Duration,
    #[serde(default, deserialize_with = "duration")]
    pub list_lag: Duration,
    pub instance_types: BTreeMap<String, InstanceType>,
    pub node_groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct InstanceType {
    pub capacity: Resources,
    /// Filled in from `capacity` when the file is read.
    #[serde(default)]
    pub allocatable: Resources,
    pub price_per_hour: f64,
    pub stock: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Group {
    pub id: String,
    pub instance_type: String,
    pub zone: String,
    pub min_size: i32,
    pub max_size: i32,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub taints: Vec<Taint>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Taint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub effect: String,
}

impl Config {
    pub fn from_yaml(text: &str) -> Result<Self> {
        let mut config: Self = serde_saphyr::from_str(text)?;
        for (name, instance_type) in &mut config.instance_types {
            let mut allocatable = instance_type.capacity.clone();
            allocatable.append(&mut instance_type.allocatable);
            instance_type.allocatable = allocatable;
            let checked = check_name(name).and(instance_type.check());
            checked.with_context(|| format!("instance type {name:?}"))?;
        }
        let mut ids = BTreeSet::new();
        for group in &config.node_groups {
            let id = &group.id;
            ensure!(ids.insert(id), "two node groups have the ID {id:?}");
            let checked = group.check(&config);
            checked.with_context(|| format!("node group {id:?}"))?;
        }
        Ok(config)
    }

    pub fn group(&self, id: &str) -> Option<&Group> {
        self.node_groups.iter().find(|group| group.id == id)
    }

    /// `from_yaml` made sure that every group's type exists.
    pub fn type_of(&self, group: &Group) -> &InstanceType {
        &self.instance_types[&group.instance_type]
    }

    pub fn gpu_types(&self) -> impl Iterator<Item = &String> {
        self.node_groups
            .iter()
            .filter(|group| self.type_of(group).has_gpu())
            .map(|group| &group.instance_type)
    }
}

impl InstanceType {
    pub fn has_gpu(&self) -> bool {
        self.offers(GPU)
    }

    fn offers(&self, resource: &str) -> bool {
        let amount = self.allocatable.get(resource);
        amount.is_some_and(|amount| amount.value > 0.0)
    }

    fn check(&self) -> Result<()> {
        for (resource, usable) in &self.allocatable {
            check_key(resource)?;
            let Some(all) = self.capacity.get(resource) else {
                bail!("{resource} is in allocatable, but not in capacity");
            };
            ensure!(
                usable.value <= all.value,
                "allocatable {resource} is above its capacity"
            );
        }
        for resource in ["cpu", "memory", "ephemeral-storage", "pods"] {
            ensure!(
                self.offers(resource),
                "{resource} needs a capacity and an allocatable amount above zero"
            );
        }
        ensure!(
            (0.0..=HIGHEST_PRICE).contains(&self.price_per_hour),
            "pricePerHour must be from 0 to {HIGHEST_PRICE:e}"
        );
        Ok(())
    }
}

impl Group {
    fn check(&self, config: &Config) -> Result<()> {
        check_name(&self.id).context("id")?;
        check_name(&self.zone).context("zone")?;
        let (name, known) = (&self.instance_type, config.instance_types.keys());
        ensure!(
            config.instance_types.contains_key(name),
            "instanceType {name:?} is not one of {known:?}"
        );
        let (min, max) = (self.min_size, self.max_size);
        ensure!(
            0 <= min && min <= max && max <= LARGEST_GROUP,
            "sizes must be 0 <= minSize <= maxSize <= {LARGEST_GROUP}, not {min} and {max}"
        );
        for key in [INSTANCE_TYPE_LABEL, ZONE_LABEL, GPU_LABEL] {
            let is_set = self.labels.contains_key(key);
            ensure!(!is_set, "remove the label {key:?}: the provider sets it");
        }
        let taints = self.taints.iter().map(|taint| (&taint.key, &taint.value));
        for (key, value) in self.labels.iter().chain(taints) {
            check_key(key)?;
            if !value.is_empty() {
                check_name(value).with_context(|| format!("the value of {key:?}"))?;
            }
        }
        for Taint { effect, .. } in &self.taints {
            let is_known = EFFECTS.contains(&effect.as_str());
            ensure!(
                is_known,
                "taint effect {effect:?} is not one of {EFFECTS:?}"
            );
        }
        Ok(())
    }
}

/// Kubernetes' rule for a key: a name, with an optional domain and `/` before it.
fn check_key(key: &str) -> Result<()> {
    let Some((domain, name)) = key.split_once('/') else {
        return check_name(key);
    };
    let valid = domain.len() <= 253 && Regex::new(DOMAIN)?.is_match(domain);
    ensure!(valid, "{domain:?} must be a lower-case domain name");
    check_name(name)
}

fn check_name(name: &str) -> Result<()> {
    let rule = "1 to 63 letters and digits, with '-', '_' or '.' only between them";
    ensure!(Regex::new(NAME)?.is_match(name), "{name:?} must be {rule}");
    Ok(())
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = String::deserialize(deserializer)?;
    let problem = format!("{text:?} is not a duration, such as 500ms or 1m30s");
    humantime::parse_duration(&text).map_err(|_| de::Error::custom(problem))
}
