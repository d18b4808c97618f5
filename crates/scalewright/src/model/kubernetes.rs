//! From Kubernetes' bytes to the kit's types. No error quotes the bytes.

use std::collections::BTreeMap;

use prost::Message;
use scalewright_proto::kubernetes as k8s;

use crate::{Error, ErrorKind, Quantity, Resources, Result, text::excerpt};

/// More than an API server stores. Decoding multiplies the size, so it needs a bound of its own.
const MAX_OBJECT_BYTES: usize = 3 << 20;

pub(crate) fn decode<M: Message + Default>(what: &str, bytes: &[u8]) -> Result<M> {
    if bytes.len() > MAX_OBJECT_BYTES {
        let limit = MAX_OBJECT_BYTES >> 20;
        return Err(invalid(format!(
            "a {what} is over the limit of {limit} MiB"
        )));
    }
    M::decode(bytes).map_err(|error| invalid(format!("a {what} cannot be decoded: {error}")))
}

pub(crate) fn resources(amounts: &BTreeMap<String, k8s::Quantity>) -> Result<Resources> {
    let parse = |(name, amount): (&String, &k8s::Quantity)| match amount.string.parse() {
        Ok(amount) => Ok((name.clone(), amount)),
        Err(_) => Err(invalid(format!(
            "the amount of `{}` is not a quantity",
            excerpt(name)
        ))),
    };
    amounts.iter().map(parse).collect()
}

pub(crate) fn invalid(problem: String) -> Error {
    Error::new(ErrorKind::Invalid, problem)
}

/// What the scheduler reserves for a pod: the peak over its start-up and its life.
pub(crate) fn pod_requests(spec: &k8s::PodSpec) -> Result<Resources> {
    let requests_of = |declared: &Option<k8s::ResourceRequirements>| match declared {
        Some(declared) => resources(&declared.requests),
        None => Ok(Resources::new()),
    };
    let (mut running, mut peak) = (Resources::new(), Resources::new());
    for container in &spec.init_containers {
        let own = requests_of(&container.resources)?;
        if container.restart_policy == "Always" {
            merge(&mut running, &own, Quantity::saturating_add);
            continue;
        }
        // It runs beside the sidecars that started before it.
        for (name, amount) in own.iter() {
            let step = amount.saturating_add(running.get(name).unwrap_or_default());
            peak.insert(name, step.max(peak.get(name).unwrap_or_default()));
        }
    }
    for container in &spec.containers {
        let own = requests_of(&container.resources)?;
        merge(&mut running, &own, Quantity::saturating_add);
    }
    merge(&mut peak, &running, Quantity::max);
    merge(&mut peak, &requests_of(&spec.resources)?, |_, whole| whole);
    let overhead = resources(&spec.overhead)?;
    merge(&mut peak, &overhead, Quantity::saturating_add);
    Ok(peak)
}

fn merge(into: &mut Resources, other: &Resources, combine: fn(Quantity, Quantity) -> Quantity) {
    for (name, amount) in other.iter() {
        into.insert(name, combine(into.get(name).unwrap_or_default(), amount));
    }
}
