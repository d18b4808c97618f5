//! The metadata `kube-env`, in which GKE and kube-up describe a group's Nodes to Cluster
//! Autoscaler. It also holds keys and tokens, so no error quotes it.

use std::collections::BTreeMap;

use scalewright::{Error, InstanceType, Quantity, Result, Taint};
use serde::Deserialize;

/// Each resource's eviction signal, and the kubelet's default threshold.
const EVICTION: [(&str, &str, &str); 2] = [
    ("memory", "memory.available", "100Mi"),
    ("ephemeral-storage", "nodefs.available", "10%"),
];

/// The first field is the present form. The others are older, and fill in what it lacks.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
pub struct KubeEnv {
    autoscaler_env_vars: Option<String>,
    node_labels: Option<String>,
    node_taints: Option<String>,
    kubelet_test_args: Option<String>,
}

impl KubeEnv {
    pub fn parse(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        serde_saphyr::from_str(text).map_err(|_| malformed("its text", "a YAML map of strings"))
    }

    pub fn labels(&self) -> Result<BTreeMap<String, String>> {
        let list = self.variable("node_labels").or(self.node_labels.as_deref());
        let mut labels = pairs("node_labels", list)?;
        labels.extend(self.variable("os").map(|os| ("kubernetes.io/os", os)));
        let owned = |(key, value): (&str, &str)| (key.to_owned(), value.to_owned());
        Ok(labels.into_iter().map(owned).collect())
    }

    pub fn taints(&self) -> Result<Vec<Taint>> {
        let list = self.variable("node_taints").or(self.node_taints.as_deref());
        let taint = |text: &str| {
            let (rest, effect) = text.rsplit_once(':')?;
            let (key, value) = rest.split_once('=').unwrap_or((rest, ""));
            Taint::parse(key, value, effect).ok()
        };
        let taints: Option<_> = items(list).map(taint).collect();
        taints.ok_or_else(|| malformed("`node_taints`", "a list of KEY=VALUE:EFFECT"))
    }

    /// False where pods' scratch space is on some other disk.
    pub fn pods_use_boot_disk(&self) -> bool {
        self.variable("BLOCK_EPH_STORAGE_BOOT_DISK") != Some("true")
    }

    /// Sets the overhead to what the kubelet reserves, plus its eviction thresholds.
    pub fn reserve(&self, node: &mut InstanceType) -> Result<()> {
        let list = self.variable("kube_reserved").or_else(|| {
            let mut flags = self.kubelet_test_args.as_deref()?.split_whitespace();
            flags.find_map(|flag| flag.strip_prefix("--kube-reserved="))
        });
        let reserved = pairs("kube_reserved", list)?;
        for name in ["cpu", "memory", "ephemeral-storage"] {
            let Some(capacity) = node.resources.get(name) else {
                continue;
            };
            let amount = reserved.get(name).unwrap_or(&"0").parse::<Quantity>();
            let amount =
                amount.map_err(|_| malformed("`kube_reserved`", "a list of quantities"))?;
            let stated = amount.saturating_add(self.threshold(name, capacity)?);
            let usual = node.overhead.get(name).unwrap_or_default();
            // With no word on reservations, the kit's room for the kubelet stands.
            if list.is_some() || usual.checked_sub(stated).is_none() {
                node.overhead.insert(name, stated);
            }
        }
        Ok(())
    }

    fn threshold(&self, resource: &str, capacity: Quantity) -> Result<Quantity> {
        let Some((_, signal, usual)) = EVICTION.iter().find(|(name, ..)| *name == resource) else {
            return Ok(Quantity::default());
        };
        let thresholds = pairs("evictionHard", self.variable("evictionHard"))?;
        let text = thresholds.get(signal).unwrap_or(usual);
        let threshold = match text.strip_suffix('%').map(str::parse::<f64>) {
            None => text.parse().ok(),
            Some(Ok(percent @ 0.0..=100.0)) => Some(Quantity::bytes(
                (capacity.as_f64() * percent / 100.0) as u64,
            )),
            Some(_) => None,
        };
        threshold.ok_or_else(|| malformed("`evictionHard`", "a list of quantities or percentages"))
    }

    fn variable(&self, wanted: &str) -> Option<&str> {
        let variables = self.autoscaler_env_vars.as_deref()?.split(';');
        let mut variables = variables.filter_map(|variable| variable.split_once('='));
        let (_, value) = variables.find(|(name, _)| name.trim() == wanted)?;
        Some(value.trim().trim_matches(['"', '\'']))
    }
}

fn items(list: Option<&str>) -> impl Iterator<Item = &str> {
    let items = list.unwrap_or_default().split(',').map(str::trim);
    items.filter(|item| !item.is_empty())
}

fn pairs<'a>(name: &str, list: Option<&'a str>) -> Result<BTreeMap<&'a str, &'a str>> {
    let pairs: Option<_> = items(list).map(|item| item.split_once('=')).collect();
    pairs.ok_or_else(|| malformed(&format!("`{name}`"), "a list of KEY=VALUE"))
}

fn malformed(part: &str, form: &str) -> Error {
    Error::invalid(format!("in the metadata `kube-env`, {part} is not {form}"))
}
