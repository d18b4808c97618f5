//! The Node that a group would gain.

use std::collections::BTreeMap;

use scalewright_proto::kubernetes as k8s;

use crate::{
    Resources, Result, Taint, TaintEffect,
    model::{kubernetes, labels::INSTANCE_TYPE_LABEL},
    text::excerpt,
};

/// What the autoscaler expects of a group's next Node: a copy of a real one, or the provider's
/// template. Nothing is taken off for DaemonSet pods.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Template {
    /// The Node's labels.
    pub labels: BTreeMap<String, String>,
    /// The Node's annotations.
    pub annotations: BTreeMap<String, String>,
    /// The Node's lasting taints.
    pub taints: Vec<Taint>,
    /// What the machine has.
    pub capacity: Resources,
    /// What pods may use.
    pub allocatable: Resources,
}

impl Template {
    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let node: k8s::Node = kubernetes::decode("template", bytes)?;
        let metadata = node.metadata.unwrap_or_default();
        let taints = node.spec.unwrap_or_default().taints;
        let status = node.status.unwrap_or_default();
        Ok(Self {
            labels: metadata.labels,
            annotations: metadata.annotations,
            taints: taints.into_iter().map(taint).collect::<Result<_>>()?,
            capacity: kubernetes::resources(&status.capacity)?,
            allocatable: kubernetes::resources(&status.allocatable)?,
        })
    }

    /// The value of the label `node.kubernetes.io/instance-type`.
    pub fn instance_type(&self) -> Option<&str> {
        self.labels.get(INSTANCE_TYPE_LABEL).map(String::as_str)
    }
}

fn taint(taint: k8s::Taint) -> Result<Taint> {
    use TaintEffect::{NoExecute, NoSchedule, PreferNoSchedule};

    let mut effects = [NoSchedule, PreferNoSchedule, NoExecute].into_iter();
    match effects.find(|effect| effect.as_str() == taint.effect) {
        Some(effect) => Ok(Taint::new(taint.key, taint.value, effect)),
        None => Err(kubernetes::invalid(format!(
            "a template's taint has the unknown effect `{}`",
            excerpt(&taint.effect)
        ))),
    }
}
