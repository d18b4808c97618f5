//! A pending pod.

use std::{collections::BTreeMap, fmt};

use prost::bytes::Bytes;
use scalewright_proto::kubernetes as k8s;

use crate::{Resources, Result, Taint, model::kubernetes};

/// A pending pod.
///
/// Its `Debug` shows nothing of it: environment values and annotations often hold secrets.
#[derive(Clone)]
pub struct Pod {
    metadata: k8s::ObjectMeta,
    spec: k8s::PodSpec,
    encoded: Bytes,
}

impl Pod {
    pub(super) fn decode(encoded: &Bytes) -> Result<Self> {
        let pod: k8s::Pod = kubernetes::decode("pod", encoded)?;
        Ok(Self {
            metadata: pod.metadata.unwrap_or_default(),
            spec: pod.spec.unwrap_or_default(),
            encoded: encoded.clone(),
        })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// Its namespace.
    pub fn namespace(&self) -> &str {
        &self.metadata.namespace
    }

    /// Its UID. A pod appears in every option that it fits, with the same one.
    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    /// Its labels.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.metadata.labels
    }

    /// One annotation. Others may hold the whole manifest, so there is no way to list them.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.get(key).map(String::as_str)
    }

    /// The kind and the name of what manages it, such as `("Job", "backup-1")`.
    pub fn controller(&self) -> Option<(&str, &str)> {
        let mut owners = self.metadata.owner_references.iter();
        let owner = owners.find(|owner| owner.controller)?;
        Some((&owner.kind, &owner.name))
    }

    /// The labels that its node must have. Node affinity is not among them.
    pub fn node_selector(&self) -> &BTreeMap<String, String> {
        &self.spec.node_selector
    }

    /// Its scheduling priority, which is 0 by default.
    pub fn priority(&self) -> i32 {
        self.spec.priority
    }

    /// The name of its PriorityClass.
    pub fn priority_class(&self) -> Option<&str> {
        Some(self.spec.priority_class_name.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether a toleration with the operator `Equal` or `Exists` matches the taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.spec.tolerations.iter().any(|toleration| {
            let value_matches = match toleration.operator.as_str() {
                "" | "Equal" => toleration.value == taint.value,
                operator => operator == "Exists",
            };
            value_matches
                && (toleration.key.is_empty() || toleration.key == taint.key)
                && (toleration.effect.is_empty() || toleration.effect == taint.effect.as_str())
        })
    }

    /// What the scheduler reserves for it: the peak over its start-up and its life, with sidecars,
    /// pod-level requests and overhead.
    ///
    /// # Errors
    ///
    /// Fails when an amount is not a quantity.
    pub fn requests(&self) -> Result<Resources> {
        kubernetes::pod_requests(&self.spec)
    }

    /// The whole `v1.Pod` in protobuf, for fields that have no method here. Never log it.
    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }
}

impl fmt::Debug for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pod").finish_non_exhaustive()
    }
}
