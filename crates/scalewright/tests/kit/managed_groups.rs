//! Groups that the cloud owns.

use std::time::Duration;

use futures_util::future::join_all;
use scalewright::{
    ErrorKind,
    testing::{Autoscaler, InstanceState::*},
};
use tonic::Code;

use crate::{
    clouds::{Fault, Method, Pools},
    support::*,
};

async fn ids(autoscaler: &Autoscaler<Pools>) -> Vec<String> {
    autoscaler
        .groups()
        .await
        .unwrap()
        .into_iter()
        .map(|group| group.id)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_refusal_reaches_the_caller_and_leaves_the_target_true() {
    let autoscaler = pools().await;
    autoscaler
        .cloud()
        .faults()
        .once(Method::Create, Fault::Fail(ErrorKind::QuotaExceeded));
    assert_eq!(
        autoscaler.increase("web", 2).await.unwrap_err().code(),
        Code::ResourceExhausted
    );
    assert_eq!(
        (
            states(&autoscaler).await,
            autoscaler.target("web").await.unwrap()
        ),
        (vec![], 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_is_repeated_with_the_same_token() {
    let autoscaler = pools().await;
    autoscaler
        .cloud()
        .faults()
        .once(Method::Create, Fault::LoseReply);
    assert_eq!(running(&autoscaler, 2).await.len(), 2);
    assert_eq!(autoscaler.cloud().faults().count(Method::Create), 2);
}

#[tokio::test(start_paused = true)]
async fn concurrent_deletes_all_take_effect_on_a_slow_cloud_that_sets_absolute_targets() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().count_only = true;
    let made = running(&autoscaler, 12).await;
    cloud.faults().delay = Duration::from_secs(1);
    cloud.faults().lag = Duration::from_secs(30);

    assert!(
        join_all(made[2..].chunks(1).map(|one| autoscaler.delete("web", one)))
            .await
            .iter()
            .all(Result::is_ok)
    );
    assert_eq!(autoscaler.target("web").await.unwrap(), 2);
    assert_eq!(autoscaler.settle("web").await.unwrap(), made[..2]);
    assert_eq!(cloud.world().pool("web").target, 2);
}

#[tokio::test(start_paused = true)]
async fn a_decrease_is_refused_when_the_machines_have_come_since_the_last_refresh() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().sold_out = true;
    autoscaler.increase("web", 2).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Failed, Failed]);
    autoscaler.decrease("web", -1).await.unwrap();

    cloud.world().sold_out = false;
    cloud.world().edit("web", |_| {});
    assert_eq!(
        autoscaler.decrease("web", -1).await.unwrap_err().code(),
        Code::FailedPrecondition
    );
    assert_eq!(
        (
            autoscaler.target("web").await.unwrap(),
            cloud.world().pool("web").machines.len()
        ),
        (1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn groups_come_and_go_at_refresh_and_only_on_the_word_of_get() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud
        .world()
        .edit("found", |pool| pool.bounds = Some((0, 4)));
    wait(100).await;
    assert_eq!(ids(&autoscaler).await, ["batch", "web"]);
    autoscaler.refresh().await.unwrap();
    assert_eq!(ids(&autoscaler).await, ["batch", "found", "web"]);
    assert_eq!(
        autoscaler.template("found").await.unwrap_err().code(),
        Code::Unimplemented
    );

    cloud.world().hidden_from_lists = true;
    cloud.world().delete_pool("batch");
    catch_up(&autoscaler).await;
    assert_eq!(ids(&autoscaler).await, ["found", "web"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_that_names_only_a_missing_group_does_not_start() {
    let config = "cluster: demo\nnodeGroups:\n  - {id: wbe, maxSize: 3}\n";
    let error = Autoscaler::<Pools>::node_groups(config)
        .await
        .err()
        .unwrap();
    assert_eq!(
        error.message(),
        "config.yaml:3: nodeGroups[0].id: the cloud has no group `wbe` that can be scaled: create it, or correct the ID"
    );
}

#[tokio::test(start_paused = true)]
async fn a_stale_target_is_not_written_back_after_a_restart() {
    let mut autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().count_only = true;
    cloud.faults().lag = Duration::from_secs(30);
    autoscaler.increase("web", 3).await.unwrap();
    autoscaler.restart().await.unwrap();
    autoscaler.increase("web", 1).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.world().evicted, [""; 0]);
    assert_eq!(autoscaler.target("web").await.unwrap(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_delete_whose_repeat_was_answered_ok_outlasts_a_refusal() {
    let autoscaler = pools().await;
    let made = running(&autoscaler, 1).await;
    autoscaler.cloud().faults().delay = Duration::from_millis(200);
    autoscaler
        .cloud()
        .faults()
        .once(Method::Delete, Fault::Fail(ErrorKind::Denied));
    let answers = join_all([(); 2].map(|()| autoscaler.delete("web", &made))).await;
    assert!(answers.iter().all(Result::is_ok));
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
}
