//! One case for each safeguard that random runs seldom reach. Each fails if its safeguard goes.

use std::time::Duration;

use scalewright::{Error, ErrorKind, Marks, State, testing::InstanceState::*};

use crate::{
    clouds::{Fault, Method},
    support::*,
};

const LAG: Duration = Duration::from_secs(30);

#[tokio::test(start_paused = true)]
async fn a_machine_too_new_for_reads_to_show_is_still_deleted() {
    wait(30).await;
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.faults().lag = LAG;
    autoscaler.increase("web", 1).await.unwrap();
    wait(1).await;
    let made = autoscaler.instances("web").await.unwrap();
    autoscaler.delete("web", &made).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_machine_of_the_same_group_that_got_the_id_is_spared() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.world().reuse_ids = true;
    let made = running(&autoscaler, 1).await;
    cloud.destroy(&made[0].id);
    assert_eq!(cloud.plant_ours(), made[0].id);
    autoscaler.delete("web", &made).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_reply_was_lost_is_not_repeated_on_a_stale_read() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.world().reuse_ids = true;
    let made = running(&autoscaler, 1).await;
    cloud.faults().lag = LAG;
    cloud.faults().once(Method::Delete, Fault::LoseReply);
    let plant = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        cloud.plant(Marks::default())
    };
    let (answer, stranger) = tokio::join!(autoscaler.delete("web", &made), plant);
    answer.unwrap();
    assert_eq!(stranger, made[0].id);
    catch_up(&autoscaler).await;
    assert_eq!(cloud.live_ids(), [stranger]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_machine_that_runs_after_all_is_not_deleted_for_its_error() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    let id = cloud.plant_ours();
    cloud.world().server(&id).state = Some(State::Failed(Error::new(ErrorKind::Other, "stuck")));
    catch_up(&autoscaler).await;
    let failed = autoscaler.instances("web").await.unwrap();
    assert_eq!(failed[0].state, Failed);

    cloud.world().server(&id).state = None;
    autoscaler.delete("web", &failed).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn a_failed_member_that_runs_after_all_is_not_removed_for_its_error() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().sold_out = true;
    autoscaler.increase("web", 1).await.unwrap();
    let failed = autoscaler.settle("web").await.unwrap();

    cloud.world().sold_out = false;
    cloud.world().edit("web", |_| {});
    autoscaler.delete("web", &failed).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn a_decrease_just_after_a_grow_does_not_trust_a_read_without_the_machines() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().count_only = true;
    cloud.faults().lag = LAG;
    autoscaler.increase("web", 2).await.unwrap();
    autoscaler.decrease("web", -1).await.unwrap_err();
    assert_eq!(cloud.world().evicted, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_grow_that_is_listed_before_it_is_answered_counts_once() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.faults().once(Method::Create, Fault::Hang);
    autoscaler.increase("web", 3).await.unwrap();
    wait(100).await;
    autoscaler.refresh().await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_grow_whose_outcome_stays_unknown_gets_no_second_token() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud
        .faults()
        .standing
        .insert(Method::Create, Fault::LoseReply);
    autoscaler.increase("web", 2).await.unwrap();
    wait(600).await;
    assert_eq!(cloud.world().pool("web").target, 2);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_a_list_showed_and_a_read_does_not_yet_is_still_removed() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    autoscaler.increase("web", 1).await.unwrap();
    let made = autoscaler.settle("web").await.unwrap();
    cloud.faults().lag = LAG;
    autoscaler.delete("web", &made).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.world().removed, [made[0].id.clone()]);
}
