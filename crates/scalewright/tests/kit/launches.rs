//! An increase records an intent, and workers carry it out.

use std::time::Duration;

use scalewright::{ErrorKind, testing::InstanceState::*};
use tokio::time::Instant;
use tonic::Code;

use crate::{
    clouds::{Fault, Method},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn an_increase_returns_at_once_and_creates_go_eight_at_a_time() {
    let autoscaler = farm().await;
    let (cloud, began) = (autoscaler.cloud(), Instant::now());
    cloud.faults().delay = Duration::from_secs(30);

    autoscaler.increase("web", 25).await.unwrap();
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(autoscaler.target("web").await.unwrap(), 25);
    wait(29).await;
    assert_eq!(cloud.faults().count(Method::Create), 8);
    assert_eq!(autoscaler.settle("web").await.unwrap().len(), 25);
    assert_eq!(cloud.live_ids().len(), 25);
}

#[tokio::test(start_paused = true)]
async fn bad_deltas_and_unknown_groups_change_nothing() {
    let autoscaler = farm().await;
    let code = |answer: Result<(), tonic::Status>| answer.unwrap_err().code();
    assert_eq!(
        code(autoscaler.increase("web", 0).await),
        Code::InvalidArgument
    );
    assert_eq!(
        code(autoscaler.increase("web", i32::MIN).await),
        Code::InvalidArgument
    );
    assert_eq!(
        code(autoscaler.increase("web", 31).await),
        Code::FailedPrecondition
    );
    assert_eq!(
        code(autoscaler.increase("web", i32::MAX).await),
        Code::FailedPrecondition
    );
    assert_eq!(code(autoscaler.increase("nope", 1).await), Code::NotFound);
    assert_eq!(
        code(autoscaler.decrease("web", 1).await),
        Code::InvalidArgument
    );
    assert_eq!(
        code(autoscaler.decrease("web", i32::MIN).await),
        Code::FailedPrecondition
    );
    assert_eq!(
        autoscaler.target("").await.unwrap_err().code(),
        Code::NotFound
    );
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_create_with_an_unknown_outcome_makes_one_machine_at_any_lag() {
    for fault in [
        Fault::LoseReply,
        Fault::Hang,
        Fault::Panic,
        Fault::Fail(ErrorKind::OutcomeUnknown),
    ] {
        for lag in [0, 1, 15, 30] {
            wait(lag).await;
            let autoscaler = farm().await;
            let cloud = autoscaler.cloud();
            cloud.faults().lag = Duration::from_secs(lag);
            cloud.faults().once(Method::Create, fault);
            autoscaler.increase("web", 1).await.unwrap();
            assert_eq!(autoscaler.settle("web").await.unwrap()[0].state, Running);
            wait(600).await;
            assert_eq!(cloud.world().servers.len(), 1, "{fault:?} at {lag} s");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_create_is_repeated_while_lists_fail() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.faults().once(Method::Create, Fault::LoseReply);
    cloud
        .faults()
        .standing
        .insert(Method::List, Fault::Fail(ErrorKind::Unavailable));
    autoscaler.increase("web", 1).await.unwrap();
    wait(3600).await;
    assert_eq!(cloud.faults().count(Method::Create), 1);
    autoscaler.decrease("web", -1).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_stock_out_shows_without_a_refresh_and_can_be_deleted() {
    let autoscaler = farm().await;
    autoscaler.cloud().world().sold_out_zones = vec!["zone-a".into()];
    autoscaler.increase("web", 2).await.unwrap();
    wait(1).await;

    let failed = autoscaler.instances("web").await.unwrap();
    assert_eq!(
        failed[0].to_string(),
        "placeholder failed with OUT_OF_STOCK: sold out"
    );
    assert_eq!(
        (
            failed[1].error_class,
            autoscaler.target("web").await.unwrap()
        ),
        (1, 2)
    );
    autoscaler.delete("web", &failed).await.unwrap();
    assert_eq!(states(&autoscaler).await, []);
    // Releases up to 1.30 skip the rest of the loop when a cached instance has no group.
    assert_eq!(
        autoscaler.group_of(&failed[0].id).await.unwrap().unwrap(),
        "web"
    );
}

#[tokio::test(start_paused = true)]
async fn a_cloud_that_stays_unavailable_fails_the_launch_in_the_end() {
    let autoscaler = farm().await;
    autoscaler
        .cloud()
        .faults()
        .standing
        .insert(Method::Create, Fault::Fail(ErrorKind::Unavailable));
    autoscaler.increase("web", 1).await.unwrap();
    assert_eq!(
        autoscaler.settle("web").await.unwrap()[0].error_code,
        "UNAVAILABLE"
    );
    assert_eq!(autoscaler.cloud().faults().count(Method::Create), 8);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_holds_off_every_call_to_the_account() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud
        .faults()
        .once(Method::Create, Fault::Fail(ErrorKind::RateLimited));
    autoscaler.increase("web", 1).await.unwrap();
    wait(1).await;
    let calls = cloud.faults().calls.len();
    autoscaler.increase("batch", 1).await.unwrap();
    wait(18).await;
    assert_eq!(cloud.faults().calls.len(), calls);
    wait(2).await;
    assert_eq!(cloud.live_ids().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_decrease_takes_only_unsent_launches_or_nothing() {
    let autoscaler = farm().await;
    autoscaler.cloud().faults().delay = Duration::from_secs(30);
    autoscaler.increase("web", 10).await.unwrap();
    wait(1).await;

    assert_eq!(
        autoscaler.decrease("web", -3).await.unwrap_err().code(),
        Code::FailedPrecondition
    );
    assert_eq!(autoscaler.target("web").await.unwrap(), 10);
    autoscaler.decrease("web", -2).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap().len(), 8);
    assert_eq!(autoscaler.cloud().world().servers.len(), 8);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_vanishes_before_it_runs_is_a_failed_launch() {
    let autoscaler = farm().await;
    autoscaler.cloud().world().boot_time = Duration::from_secs(600);
    autoscaler.increase("web", 1).await.unwrap();
    wait(1).await;
    autoscaler.cloud().destroy("farm://1");
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Failed]);
}

#[tokio::test(start_paused = true)]
async fn shutting_down_settles_creates_under_way_sends_deletes_and_drops_the_rest() {
    let autoscaler = farm().await;
    let (cloud, old) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    cloud.faults().delay = Duration::from_secs(10);
    autoscaler.increase("web", 20).await.unwrap();
    autoscaler.delete("web", &old).await.unwrap();
    assert_eq!(cloud.live_ids(), [old[0].id.clone()]);

    autoscaler.shut_down().await;
    assert_eq!(cloud.live_ids().len(), 8);
    assert!(!cloud.live_ids().contains(&old[0].id));
}
