//! Sizes as instance types.

use scalewright::{Image, InstanceType, Offering};

use crate::model::{Region, Size};

// ANCHOR: instance-type
pub fn instance_type(size: &Size, regions: &[Region]) -> InstanceType {
    let mut sold = Image::Ubuntu.instance_type(&size.slug, "amd64", size.vcpus, size.memory);
    Image::Ubuntu.add_disk(&mut sold, size.disk);

    if let Some(gpus) = &size.gpu_info
        && let Some((maker @ ("nvidia" | "amd"), _)) = gpus.model.split_once('_')
    {
        sold.add_gpus(&format!("{maker}.com/gpu"), &gpus.model, gpus.count);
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
