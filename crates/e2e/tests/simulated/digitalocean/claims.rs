//! What a refusal or a late failure costs Karpenter.

use std::collections::BTreeSet;

use digitalocean_provider::DigitalOcean;
use scalewright::testing::{Karpenter, claim};
use scalewright_proto::karpenter::{self as pb, error::Kind, machine::State};
use scalewright_sim::Setting;

use super::requests;
use crate::{
    karpenter::{NEXT_LIST, SOLD_OUT_FOR, delete, kind, setup, zone},
    seconds,
};

const CHEAPEST: &str = "s-1vcpu-1gb";
/// The simulator's snapshot that needs a disk of 80 GiB, and is only in nyc3.
const LARGE_IMAGE: &str = r#"{"image": "80"}"#;

fn size(machine: &pb::Machine) -> &str {
    &machine.labels["node.kubernetes.io/instance-type"]
}

/// The sizes and the regions of the offerings that are available.
async fn on_offer(karpenter: &Karpenter<DigitalOcean>) -> (BTreeSet<String>, Vec<String>) {
    let (mut sizes, mut regions) = (BTreeSet::new(), BTreeSet::new());
    for sold in karpenter.catalog().await.unwrap() {
        for offering in sold.offerings.into_iter().filter(|it| it.available) {
            sizes.insert(sold.name.clone());
            regions.insert(offering.zone);
        }
    }
    (sizes, Vec::from_iter(regions))
}

#[tokio::test(start_paused = true)]
async fn the_droplet_limit_stops_the_search_and_a_freed_slot_goes_to_the_cheapest_size() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    sandbox.set(Setting::new("quota"));
    for name in ["a", "b"] {
        let refusal = kind(karpenter.create(&claim(name, &[])).await);
        assert_eq!(refusal, Some(Kind::InsufficientCapacity));
    }
    assert_eq!(requests(&sandbox, "droplets.create"), 1);
    assert_eq!(on_offer(&karpenter).await, Default::default());

    sandbox.sim.clear_all();
    seconds(SOLD_OUT_FOR).await;
    let machine = karpenter.create(&claim("c", &[])).await.unwrap();
    assert_eq!(size(&machine), CHEAPEST);
}

#[tokio::test(start_paused = true)]
async fn the_gpu_limit_costs_only_gpu_sizes() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    let (before, _) = on_offer(&karpenter).await;
    sandbox.set(Setting::new("gpu-quota"));
    let with_gpu = claim("a", &[("nvidia.com/gpu", "1")]);
    let refusal = kind(karpenter.create(&with_gpu).await);
    assert_eq!(refusal, Some(Kind::InsufficientCapacity));

    karpenter.validate().await.unwrap();
    let (after, _) = on_offer(&karpenter).await;
    assert!(!after.contains(super::GPU_SIZE));
    assert!(before.difference(&after).all(|it| it.starts_with("gpu-")));
    let machine = karpenter.create(&claim("b", &[])).await.unwrap();
    assert_eq!(size(&machine), CHEAPEST);
}

#[tokio::test(start_paused = true)]
async fn a_class_is_offered_only_what_its_image_and_its_network_allow() {
    let (sandbox, mut karpenter) = setup::<DigitalOcean>().await;
    let (all_sizes, all_regions) = on_offer(&karpenter).await;
    assert_eq!(all_regions, ["nyc3", "tor1"]);

    karpenter.class.parameters = r#"{"image": "81", "vpcUuid": "mine"}"#.into();
    let (sizes, regions) = on_offer(&karpenter).await;
    assert!(all_sizes.contains(CHEAPEST) && sizes.contains(CHEAPEST));
    assert_eq!(regions, ["nyc3"]);

    karpenter.class.parameters = LARGE_IMAGE.into();
    let (sizes, regions) = on_offer(&karpenter).await;
    assert!(!sizes.contains(CHEAPEST) && !sizes.contains("c-2"));
    assert_eq!(regions, ["nyc3"]);
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    assert_eq!(size(&machine), "s-2vcpu-4gb");
    assert_eq!(requests(&sandbox, "droplets.create"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_disk_smaller_than_an_unreadable_image_costs_that_class_that_size() {
    let (sandbox, mut karpenter) = setup::<DigitalOcean>().await;
    sandbox.set(Setting::new("missing-scope").value("image:read"));
    let usual = std::mem::replace(&mut karpenter.class.parameters, LARGE_IMAGE.into());
    for name in ["a", "b"] {
        let machine = karpenter.create(&claim(name, &[])).await.unwrap();
        assert_eq!(size(&machine), "s-2vcpu-4gb");
    }
    // Each of the three cheaper sizes was tried once.
    assert_eq!(requests(&sandbox, "droplets.create"), 3 + 2);
    karpenter.validate().await.unwrap();

    karpenter.class.parameters = usual;
    let machine = karpenter.create(&claim("c", &[])).await.unwrap();
    assert_eq!(size(&machine), CHEAPEST);
}

#[tokio::test(start_paused = true)]
async fn a_claim_for_a_volume_gets_a_droplet_in_the_storage_drivers_region() {
    let (_sandbox, karpenter) = setup::<DigitalOcean>().await;
    let mut wanted = claim("a", &[]);
    wanted.requirements.push(pb::Requirement {
        key: "region".into(),
        operator: pb::requirement::Operator::In.into(),
        values: vec!["tor1".into()],
    });
    let machine = karpenter.create(&wanted).await.unwrap();
    assert_eq!([zone(&machine), &machine.labels["region"]], ["tor1"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_create_that_errors_later_is_failed_with_its_cause_in_the_next_list() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    sandbox.set(Setting::new("create-errors"));
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    seconds(NEXT_LIST).await;

    let listed = karpenter.list().await.unwrap().remove(0);
    assert_eq!(listed.state(), State::Failed);
    let cause = listed.failure.unwrap().message;
    assert!(cause.contains("create action errored"), "{cause}");
    delete(&sandbox, &karpenter, &machine).await;
}

#[tokio::test(start_paused = true)]
async fn a_droplet_that_vanishes_as_it_boots_is_gone_in_the_next_list() {
    let (sandbox, karpenter) = setup::<DigitalOcean>().await;
    sandbox.set(Setting::new("create-vanishes"));
    let machine = karpenter.create(&claim("a", &[])).await.unwrap();
    seconds(NEXT_LIST).await;

    assert_eq!(karpenter.list().await.unwrap(), []);
    assert_eq!(kind(karpenter.get(&machine).await), Some(Kind::NotFound));
}
