//! What a pod costs, as if a machine fitted it exactly.

use std::collections::BTreeMap;

use scalewright_proto::kubernetes::{self, PodSpec, ResourceRequirements};
use scalewright_proto::tonic::Status;

use crate::config::GPU;
use crate::quantity::Quantity;

const GIB: f64 = (1u64 << 30) as f64;
/// For one unit and one hour, in the currency of `pricePerHour`. Other resources are free.
const RATES: [(&str, f64); 3] = [("cpu", 0.01), ("memory", 0.0025 / GIB), (GPU, 0.9)];

/// The length of a period given in Unix seconds. The old fields carry nothing finer.
pub fn hours(start: Option<i64>, end: Option<i64>) -> Result<f64, Status> {
    match start.zip(end) {
        Some((start, end)) if start <= end => Ok(end.abs_diff(start) as f64 / 3600.0),
        Some(_) => Err(Status::invalid_argument("the period ends before it starts")),
        None => Err(Status::invalid_argument(
            "the request has no start time or no end time",
        )),
    }
}

pub fn pod_per_hour(pod: &PodSpec) -> Result<f64, Status> {
    RATES
        .iter()
        .map(|(resource, rate)| Ok(reserved(pod, resource)? * rate))
        .sum()
}

/// How much of a resource the scheduler sets aside for the pod.
fn reserved(pod: &PodSpec, resource: &str) -> Result<f64, Status> {
    let request = |resources: &Option<ResourceRequirements>| match resources {
        Some(resources) => amount(&resources.requests, resource),
        None => Ok(None),
    };
    // Init containers run one at a time, beside the sidecars that started before them.
    let (mut running, mut peak) = (0.0, 0.0_f64);
    for container in &pod.init_containers {
        let own = request(&container.resources)?.unwrap_or(0.0);
        peak = peak.max(running + own);
        if container.restart_policy == "Always" {
            running += own;
        }
    }
    for container in &pod.containers {
        running += request(&container.resources)?.unwrap_or(0.0);
    }
    let whole_pod = request(&pod.resources)?.unwrap_or(running.max(peak));
    Ok(whole_pod + amount(&pod.overhead, resource)?.unwrap_or(0.0))
}

fn amount(
    amounts: &BTreeMap<String, kubernetes::Quantity>,
    resource: &str,
) -> Result<Option<f64>, Status> {
    let Some(quantity) = amounts.get(resource) else {
        return Ok(None);
    };
    match Quantity::try_from(quantity.string.clone()) {
        Ok(quantity) => Ok(Some(quantity.value)),
        Err(error) => Err(Status::invalid_argument(format!(
            "the pod's {resource}: {error}"
        ))),
    }
}
