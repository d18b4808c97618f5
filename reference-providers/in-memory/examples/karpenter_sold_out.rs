//! A sold-out offering is passed over, and stays in the catalog.

// ANCHOR: program
use in_memory_provider::{InMemory, KARPENTER_CONFIG};
use scalewright::testing::{Karpenter, claim};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = format!("{KARPENTER_CONFIG}  soldOut: [zone-a]");
    let karpenter = Karpenter::<InMemory>::start(&config, "{}").await?;

    let machine = karpenter.create(&claim("web", &[("cpu", "1")])).await?;
    assert_eq!(machine.labels["topology.kubernetes.io/zone"], "zone-b");

    let small = &karpenter.catalog().await?[0];
    for offering in &small.offerings {
        let (zone, terms, price) = (&offering.zone, &offering.capacity_type, offering.price);
        let note = if offering.available { "" } else { ", sold out" };
        println!("{} in {zone}, {terms}: {price}{note}", small.name);
    }

    // Any resource is only a key in a map.
    let claim = claim("encode", &[("example.com/fpga", "1")]);
    let machine = karpenter.create(&claim).await?;
    assert_eq!(machine.labels["node.kubernetes.io/instance-type"], "gpu");
    Ok(())
}
// ANCHOR_END: program
