//! Groups that the cloud owns, when things happen while a write is under way.

use std::time::Duration;

use scalewright::{
    ErrorKind,
    testing::{Autoscaler, InstanceState::*},
};

use crate::{
    clouds::{Fault, Method, Pools},
    support::*,
};

/// Two machines that run, and one member that the cloud cannot fill.
async fn short_of_one(autoscaler: &Autoscaler<Pools>) {
    running(autoscaler, 2).await;
    autoscaler.cloud().world().sold_out = true;
    autoscaler.increase("web", 1).await.unwrap();
    catch_up(autoscaler).await;
    assert_eq!(states(autoscaler).await, [Running, Running, Failed]);
}

#[tokio::test(start_paused = true)]
async fn a_member_that_is_both_cancelled_and_deleted_lowers_the_target_once() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.world().sets_target = true;
    short_of_one(&autoscaler).await;
    let listed = autoscaler.instances("web").await.unwrap();
    cloud.faults().delay = Duration::from_secs(2);
    cloud.faults().lag = Duration::from_secs(30);

    autoscaler.decrease("web", -1).await.unwrap();
    autoscaler.delete("web", &listed[2..]).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.world().evicted, [""; 0]);
    assert_eq!(autoscaler.instances("web").await.unwrap(), listed[..2]);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_had_to_wait_is_judged_by_a_new_read() {
    // The pause comes from the change itself, or from another group's between read and write.
    for limited in [Method::Delete, Method::Get] {
        let autoscaler = pools().await;
        let cloud = autoscaler.cloud();
        cloud.world().count_only = true;
        short_of_one(&autoscaler).await;
        cloud.faults().delay = Duration::from_secs(1);
        cloud
            .faults()
            .once(limited, Fault::Fail(ErrorKind::RateLimited));
        let answers = tokio::join!(
            biased;
            autoscaler.increase("batch", 1),
            autoscaler.decrease("web", -1)
        );
        assert!(answers.0.is_ok() && answers.1.is_ok());

        cloud.world().sold_out = false;
        cloud.world().edit("web", |_| {});
        catch_up(&autoscaler).await;
        assert_eq!(cloud.world().evicted, [""; 0], "{limited:?}");
        assert_eq!(states(&autoscaler).await, [Running; 3]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_grow_that_is_refused_after_its_call_has_ended_shows_as_failed_launches() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.faults().delay = Duration::from_secs(4);
    cloud
        .faults()
        .once(Method::Create, Fault::Fail(ErrorKind::QuotaExceeded));
    autoscaler.increase("web", 3).await.unwrap();
    wait(10).await;
    assert_eq!(states(&autoscaler).await, [Failed; 3]);

    // A target that fell by itself would read as a scale-up that worked.
    catch_up(&autoscaler).await;
    let failed = autoscaler.instances("web").await.unwrap();
    assert_eq!(failed[0].error_code, "QUOTA_EXCEEDED");
    assert_eq!(autoscaler.target("web").await.unwrap(), 3);

    autoscaler.delete("web", &failed[..1]).await.unwrap();
    autoscaler.decrease("web", -3).await.unwrap_err();
    autoscaler.decrease("web", -2).await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(cloud.faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_goes_and_returns_during_a_write_keeps_a_true_target() {
    let autoscaler = pools().await;
    let cloud = autoscaler.cloud();
    cloud.faults().once(Method::Create, Fault::Hang);
    autoscaler.increase("web", 3).await.unwrap();
    let pool = cloud.world().pool("web");

    cloud.world().delete_pool("web");
    wait(70).await;
    autoscaler.refresh().await.unwrap();
    autoscaler.target("web").await.unwrap_err();
    cloud.world().edit("web", |returned| *returned = pool);
    catch_up(&autoscaler).await;
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.target("web").await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_group_that_left_the_file_need_not_stay_readable() {
    let autoscaler = pools().await;
    autoscaler.set_config("cluster: demo\nnodeGroups:\n  - {id: web, maxSize: 3}\n");
    autoscaler.refresh().await.unwrap();
    autoscaler.cloud().world().forbidden = Some("batch".into());
    wait(600).await;
    autoscaler.refresh().await.unwrap();
}
