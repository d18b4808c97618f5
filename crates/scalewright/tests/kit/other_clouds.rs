//! Clouds that look like none of the reference providers must fit the traits too.

use scalewright::{
    ErrorKind, InstanceType, Offering, Quantity, Resources, State,
    proto::externalgrpc::PricingNodePriceRequest,
    testing::{InstanceState::*, Launches},
};
use tonic::Code;

use crate::{
    clouds::{Fault, Method},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn a_create_that_stops_half_way_leaves_nothing_behind() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.world().stop_half_way = Some(ErrorKind::Other);
    autoscaler.increase("web", 1).await.unwrap();
    catch_up(&autoscaler).await;

    let leftover = autoscaler.instances("web").await.unwrap();
    assert_eq!(
        leftover[0].to_string(),
        "farm://1 failed with OTHER: cloned, but could not start"
    );
    autoscaler.delete("web", &leftover).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(cloud.live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn leftovers_are_removed_also_when_the_failed_launch_was_deleted_before_any_list() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.world().stop_half_way = Some(ErrorKind::OutOfStock);
    autoscaler.increase("web", 1).await.unwrap();
    wait(1).await;
    autoscaler
        .delete("web", &autoscaler.instances("web").await.unwrap())
        .await
        .unwrap();

    for _ in 0..30 {
        wait(10).await;
        autoscaler.refresh().await.unwrap();
        assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    }
    assert_eq!(cloud.live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_half_made_machine_with_an_unknown_outcome_is_not_made_again() {
    let autoscaler = farm().await;
    autoscaler.cloud().world().stop_half_way = Some(ErrorKind::OutcomeUnknown);
    autoscaler.increase("web", 1).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.instances("web").await.unwrap()[0].id, "farm://1");
    assert_eq!(autoscaler.cloud().world().servers.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_retried_delete_spares_the_stranger_who_got_the_id() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.world().reuse_ids = true;
    let made = running(&autoscaler, 1).await;
    cloud.faults().once(Method::Delete, Fault::LoseReply);
    autoscaler.delete("web", &made).await.unwrap();

    assert_eq!(cloud.plant(scalewright::Marks::default()), made[0].id);
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    wait(600).await;
    assert_eq!(cloud.live_ids(), [made[0].id.clone()]);
}

#[tokio::test(start_paused = true)]
async fn a_late_repeat_of_a_delete_spares_our_next_machine_with_that_id() {
    let autoscaler = farm().await;
    autoscaler.cloud().world().reuse_ids = true;
    let first = running(&autoscaler, 1).await;
    autoscaler.delete("web", &first).await.unwrap();
    let second = running(&autoscaler, 1).await;
    assert_eq!(first, second);

    assert_eq!(
        autoscaler.delete("web", &first).await.unwrap_err().code(),
        Code::FailedPrecondition
    );
    // Once no cache can hold the first, the ID means the second.
    wait(15 * 60).await;
    autoscaler.delete("web", &second).await.unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_machine_still_counts_and_can_be_deleted() {
    let mut autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    autoscaler.cloud().world().server(&made[0].id).state = Some(State::Stopped);
    autoscaler.restart().await.unwrap();
    assert_eq!(
        (
            states(&autoscaler).await,
            autoscaler.target("web").await.unwrap()
        ),
        (vec![Running], 1)
    );
    autoscaler.delete("web", &made).await.unwrap();
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn an_arm_type_with_no_price_scales_and_declines_to_be_priced() {
    let mut autoscaler = farm().await;
    let resources = Resources::new()
        .with("cpu", Quantity::whole(4))
        .with("memory", Quantity::gibibytes(8));
    let mut arm = InstanceType::new("arm", resources);
    (arm.architecture, arm.offerings) = ("arm64".into(), vec![Offering::new("rack-1")]);
    autoscaler.cloud().world().catalog.push(arm);
    autoscaler.set_config(
        "{cluster: demo, nodeGroups: [{id: web, instanceType: arm, zone: rack-1, maxSize: 3}]}",
    );
    autoscaler.restart().await.unwrap();

    let labels = autoscaler
        .template("web")
        .await
        .unwrap()
        .metadata
        .unwrap()
        .labels;
    assert_eq!(labels["kubernetes.io/arch"], "arm64");
    let price = autoscaler
        .grpc()
        .pricing_node_price(PricingNodePriceRequest::default())
        .await;
    assert_eq!(price.unwrap_err().code(), Code::Unimplemented);
    autoscaler
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_group_that_knows_only_a_count_passes_the_suite_in_and_out_of_stock() {
    let mut autoscaler = pools().await;
    autoscaler.cloud().world().count_only = true;
    autoscaler
        .check_behaviour("web", Launches::Run)
        .await
        .unwrap();
    autoscaler.cloud().world().sold_out = true;
    autoscaler
        .check_behaviour("web", Launches::RunOut)
        .await
        .unwrap();
    assert_eq!(autoscaler.cloud().world().evicted, [""; 0]);
}
