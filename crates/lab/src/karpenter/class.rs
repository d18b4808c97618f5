//! The NodeClass and the NodePool that the lab makes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use scalewright_client::{Parameters, validate_secret_key};
use scalewright_proto::karpenter::{Class, Credentials};
use serde_json::json;

use crate::Workload;

/// The name of the class, of its Secret and of the pool.
pub const NAME: &str = "lab";
pub const SECRET_NAMESPACE: &str = "default";

/// Bounds the bill when a faulty provider sends Karpenter into a loop.
const MOST_CPUS: u32 = 100;

/// The NodeClass that a lab makes for Karpenter. By default it has no parameters and no Secret.
#[derive(Clone, Default)]
pub struct NodeClass {
    parameters: Parameters,
    secret: BTreeMap<String, Vec<u8>>,
}

impl NodeClass {
    /// A class with these `parameters`.
    pub fn new(parameters: Parameters) -> Self {
        Self {
            parameters,
            ..Self::default()
        }
    }

    /// Like [`new`](Self::new), from a mapping in YAML or JSON.
    pub fn parse(parameters: &str) -> Result<Self> {
        Ok(Self::new(parameters.parse()?))
    }

    /// Gives the class a Secret, or adds a key to it.
    pub fn with_secret(mut self, key: &str, value: impl Into<Vec<u8>>) -> Result<Self> {
        validate_secret_key(key)?;
        self.secret.insert(key.to_owned(), value.into());
        Ok(self)
    }

    /// The class as the bridge of that cluster would send it.
    pub(crate) fn message(&self, cluster_uid: String) -> Class {
        Class {
            name: NAME.to_owned(),
            parameters: self.parameters.to_json(),
            credentials: (!self.secret.is_empty()).then(|| Credentials {
                data: self.secret.clone(),
                version: cluster_uid.clone(),
            }),
            cluster_uid,
        }
    }

    /// The class, its Secret, and a pool that may create anything and gives it up in seconds.
    pub(super) fn objects(&self) -> Result<Workload> {
        let mut items = Vec::new();
        let mut spec = json!({"parameters": self.parameters.as_map()});
        if !self.secret.is_empty() {
            let reference = json!({"namespace": SECRET_NAMESPACE, "name": NAME});
            let data: BTreeMap<_, _> = self
                .secret
                .iter()
                .map(|(key, value)| (key, STANDARD.encode(value)))
                .collect();
            items.push(
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": reference, "data": data}),
            );
            spec["secretRef"] = reference;
        }
        items.push(json!({
            "apiVersion": "scalewright.dev/v1",
            "kind": "NodeClass",
            "metadata": {"name": NAME},
            "spec": spec,
        }));
        items.push(json!({
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": NAME},
            "spec": {
                "template": {"spec": {
                    "nodeClassRef": {"group": "scalewright.dev", "kind": "NodeClass", "name": NAME},
                    "requirements": [],
                }},
                "limits": {"cpu": MOST_CPUS},
                "disruption": {"consolidateAfter": "3s", "budgets": [{"nodes": "100%"}]},
            },
        }));
        Workload::of(items).context("cannot make the lab's NodeClass")
    }
}
