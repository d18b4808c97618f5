//! How large a guest is. The simulator knows a type only by name, so the provider is asked.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use scalewright_client::quantity;

use crate::Provider;
use crate::state::Shared;

const MOST_CPUS: u32 = 4;
const MOST_MEBIBYTES: u32 = 16 * 1024;
const LEAST_MEBIBYTES: u32 = 1024;
/// A capacity leaves out the kernel's share of the memory, which is sold in round amounts.
const MEBIBYTES_STEP: u32 = 256;

#[derive(Debug, PartialEq)]
pub struct Hardware {
    pub cpus: u32,
    pub mebibytes: u32,
}

/// What the provider says that a machine's Node will have.
pub struct Promise {
    labels: BTreeMap<String, String>,
    capacity: BTreeMap<String, String>,
}

impl Promise {
    /// It is `None` until the provider lists the machine.
    pub async fn of(id: &str, provider: &Provider, shared: &Shared) -> Result<Option<Self>> {
        let group = {
            let state = shared.state.lock();
            if let Some(machine) = state.karpenter.machines().find(|it| it.provider_id == id) {
                return Ok(Some(Self {
                    labels: machine.labels.clone(),
                    capacity: machine.capacity.clone(),
                }));
            }
            let mut groups = state.groups.iter();
            match groups.find(|group| group.machines.iter().any(|it| it.id == id)) {
                Some(group) => group.id.clone(),
                None => return Ok(None),
            }
        };
        let template = provider.template(&group).await?;
        let capacity = template.status.unwrap_or_default().capacity.into_iter();
        Ok(Some(Self {
            labels: template.metadata.unwrap_or_default().labels,
            capacity: capacity.map(|(name, it)| (name, it.string)).collect(),
        }))
    }

    pub fn hardware(&self) -> Result<Hardware> {
        if let Some(arch) = self.labels.get("kubernetes.io/arch") {
            ensure!(arch == "amd64", "its type is {arch}, and guests are amd64");
        }
        let amount = |resource: &str| {
            let amount = (self.capacity.get(resource)).and_then(|text| quantity::parse(text));
            amount.with_context(|| format!("the provider gives it no {resource} capacity"))
        };
        let cpus = (amount("cpu")?.ceil() as u32).max(1);
        let steps = (amount("memory")? / f64::from(MEBIBYTES_STEP << 20)).ceil();
        let mebibytes = (steps as u32).saturating_mul(MEBIBYTES_STEP);
        ensure!(
            cpus <= MOST_CPUS && (LEAST_MEBIBYTES..=MOST_MEBIBYTES).contains(&mebibytes),
            "its type has {cpus} CPUs and {mebibytes} MiB. A guest has at most {MOST_CPUS} CPUs, \
             and from {LEAST_MEBIBYTES} to {MOST_MEBIBYTES} MiB"
        );
        Ok(Hardware { cpus, mebibytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hardware(arch: &str, cpu: &str, memory: &str) -> Result<Hardware> {
        let promise = Promise {
            labels: [("kubernetes.io/arch".into(), arch.into())].into(),
            capacity: [("cpu".into(), cpu.into()), ("memory".into(), memory.into())].into(),
        };
        promise.hardware()
    }

    #[test]
    fn a_guest_has_the_round_amounts_of_its_type() {
        let (cpus, mebibytes) = (2, 2048);
        let found = hardware("amd64", "1500m", "1984Mi").unwrap();
        assert_eq!(found, Hardware { cpus, mebibytes });
    }

    #[test]
    fn a_type_that_cannot_be_emulated_is_refused() {
        for (arch, cpu, memory, cause) in [
            ("arm64", "1", "2Gi", "its type is arm64"),
            ("amd64", "32", "2Gi", "has 32 CPUs"),
            ("amd64", "1", "1Ei", "at most 4 CPUs"),
            ("amd64", "1", "512Mi", "and 512 MiB"),
            ("amd64", "1", "", "no memory capacity"),
        ] {
            let error = hardware(arch, cpu, memory).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
