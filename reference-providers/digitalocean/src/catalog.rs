//! Sizes as instance types.

use scalewright::{InstanceType, Offering, Quantity, Resources};

use crate::model::{Region, Size};

// ANCHOR: instance-type
pub fn instance_type(size: &Size, regions: &[Region]) -> InstanceType {
    let memory = usable_memory(size.memory.into());
    let disk = usable_disk(u64::from(size.disk) * 1024);
    let resources = Resources::new()
        .with("cpu", Quantity::whole(size.vcpus.into()))
        .with("memory", Quantity::mebibytes(memory))
        .with("ephemeral-storage", Quantity::mebibytes(disk));
    let mut sold = InstanceType::new(&size.slug, resources);

    // The system's daemons, and the kubelet's eviction thresholds of 100 MiB and a tenth.
    sold.overhead = Resources::new()
        .with("cpu", Quantity::milli(100))
        .with("memory", Quantity::mebibytes(256 + memory / 50 + 100))
        .with("ephemeral-storage", Quantity::mebibytes(disk / 10));

    if let Some(gpus) = &size.gpu_info
        && let Some((maker @ ("nvidia" | "amd"), _)) = gpus.model.split_once('_')
    {
        let count = Quantity::whole(gpus.count.into());
        sold.resources.insert(format!("{maker}.com/gpu"), count);
        sold.gpu_model = Some(gpus.model.clone());
    }

    // The cloud has no zones, so a region stands for one. It unlists what is sold out, so every
    // region is offered: a stock-out must not make a group's zone unknown.
    let offering = |region: &Region| {
        let listed = size.regions.contains(&region.slug) && region.sizes.contains(&size.slug);
        Offering::new(&region.slug)
            .with_region(&region.slug)
            .with_price_per_hour(size.price_hourly)
            .with_available(listed && size.available && region.available)
    };
    sold.offerings = regions.iter().map(offering).collect();
    sold
}
// ANCHOR_END: instance-type

/// An estimate of the MiB that Ubuntu's kernel leaves, after Cluster Autoscaler's for Compute Engine.
fn usable_memory(nominal: u64) -> u64 {
    let proportional = nominal / 64 + (nominal * 175 / 100_000).min(248);
    let fixed = match nominal {
        ..=3072 => 28,
        3073..=8192 => 92,
        _ => 84,
    };
    nominal.saturating_sub(proportional + fixed)
}

/// Likewise, the MiB that the boot partitions and the file system leave.
fn usable_disk(nominal: u64) -> u64 {
    nominal.saturating_sub(nominal * 31 / 1000 + 275)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_closed_region_keeps_its_offering_and_its_price() {
        let size = json!({
            "slug": "small", "vcpus": 2, "memory": 4096, "disk": 80,
            "price_hourly": 0.5, "available": true, "regions": ["open"],
        });
        let regions = json!([
            {"slug": "open", "available": true, "sizes": ["small"]},
            {"slug": "closed", "available": false, "sizes": []},
        ]);
        let regions: Vec<Region> = from_value(regions).unwrap();
        let offerings = instance_type(&from_value(size).unwrap(), &regions).offerings;
        let terms: Vec<_> = offerings
            .iter()
            .map(|it| (it.available, it.price_per_hour))
            .collect();
        assert_eq!(terms, [(true, Some(0.5)), (false, Some(0.5))]);
    }
}
