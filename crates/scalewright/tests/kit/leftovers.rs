//! What a machine leaves behind goes once the machine has, and not before.

use scalewright::{
    Leftover, Marks,
    testing::{Karpenter, claim},
};

use crate::{
    clouds::{Farm, Outage, Zoned},
    support::*,
};

/// Two sweeps, with time to spare.
const SWEEPS: u64 = 35 * 60;

fn ports(cloud: &Zoned) -> Vec<String> {
    cloud.world().ports.iter().map(|it| it.id.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_port_goes_whoever_deleted_its_machine_and_whenever() {
    let mut autoscaler = zoned().await;
    let cloud = autoscaler.cloud();
    let west = autoscaler.instances("west").await.unwrap();
    autoscaler.delete("west", &west[..1]).await.unwrap();
    cloud.world().machines.retain(|(zone, _)| zone != "a");
    autoscaler.restart().await.unwrap();
    wait(SWEEPS).await;
    assert_eq!(
        ports(&cloud),
        ["port of zoned://b/3", "port of zoned://b/4"]
    );
}

#[tokio::test(start_paused = true)]
async fn nobody_else_s_port_is_touched() {
    let autoscaler = zoned().await;
    let cloud = autoscaler.cloud();
    cloud.world().machines.clear();
    let ours = Farm::marks("demo", "cluster-autoscaler", "web");
    let namesake = ours.pairs().chain([("scalewright-cluster-uid", "another")]);
    let others = [
        ("cluster", Farm::marks("other", "cluster-autoscaler", "web")),
        ("owner", Farm::marks("demo", "karpenter", "web")),
        ("unmarked", Marks::default()),
        ("namesake", Marks::from_pairs(namesake)),
    ];
    (cloud.world().ports).extend(others.map(|(id, marks)| Leftover::new(id, "gone", marks)));
    wait(SWEEPS).await;
    assert_eq!(ports(&cloud), ["cluster", "owner", "unmarked", "namesake"]);
}

#[tokio::test(start_paused = true)]
async fn a_machine_in_a_zone_that_is_down_keeps_its_port() {
    let autoscaler = zoned().await;
    autoscaler
        .cloud()
        .world()
        .outages
        .insert("a", Outage::Errors);
    wait(2 * SWEEPS).await;
    assert_eq!(ports(&autoscaler.cloud()).len(), 4);
}

#[tokio::test(start_paused = true)]
async fn the_port_of_a_claim_goes_even_after_the_bridge_s_last_list() {
    let karpenter = Karpenter::<Zoned>::start("cluster: demo", "")
        .await
        .unwrap();
    let gone = karpenter.create(&claim("gone", &[])).await.unwrap();
    let kept = karpenter.create(&claim("kept", &[])).await.unwrap();
    karpenter.delete(&gone).await.unwrap();
    karpenter.list().await.unwrap();
    wait(SWEEPS).await;
    assert_eq!(
        ports(&karpenter.cloud()),
        [format!("port of {}", kept.provider_id)]
    );
}
