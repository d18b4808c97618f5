//! Karpenter's side of `grow-and-shrink`.

use anyhow::{Context, Result};
use scalewright_client::quantity::thousandths;
use scalewright_proto::karpenter::InstanceType;
use serde_json::json;

use super::class;
use crate::Lab;
use crate::scenario::{MOST_PODS, Pods};

impl Lab {
    /// Pods that each fit the cheapest type on sale, and refuse to share a machine.
    pub(crate) async fn pods_for_karpenter(&self) -> Result<Pods> {
        let class = self.shared.state.lock().karpenter.classes[class::NAME].clone();
        let catalog = self.provider.catalog(&class).await?;
        let (_, cpu, name) = catalog
            .iter()
            .filter_map(|each| Some((lowest_price(each)?, allocatable_cpu(each)?, &each.name)))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .context("the catalog has no available offering with allocatable cpu")?;
        let apart = json!({
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": Pods::labels()},
        });
        Ok(Pods {
            count: MOST_PODS,
            allocatable: cpu,
            sized_for: format!("type {name}"),
            placement: json!({
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
            }),
        })
    }
}

fn lowest_price(instance_type: &InstanceType) -> Option<f64> {
    let on_sale = instance_type.offerings.iter().filter(|each| each.available);
    on_sale.map(|each| each.price).min_by(f64::total_cmp)
}

fn allocatable_cpu(instance_type: &InstanceType) -> Option<u64> {
    let capacity = thousandths(instance_type.capacity.get("cpu")?)?;
    let overhead = instance_type.overhead.get("cpu");
    let overhead = overhead.map_or(Some(0), |amount| thousandths(amount))?;
    let left = u64::try_from(capacity.checked_sub(overhead)?).ok()?;
    (left > 0).then_some(left)
}
