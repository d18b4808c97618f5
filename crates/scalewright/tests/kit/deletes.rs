//! Only the named machine dies, and once.

use std::time::Duration;

use futures_util::future::join_all;
use scalewright::{ErrorKind, Marks, State, testing::InstanceState::*};
use tokio::time::Instant;
use tonic::Code;

use crate::{
    clouds::{Fault, Method},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn repeated_and_concurrent_deletes_lower_the_target_once_each() {
    let autoscaler = farm().await;
    let made = running(&autoscaler, 12).await;
    autoscaler.cloud().faults().delay = Duration::from_millis(300);
    let calls = made[..10]
        .chunks(1)
        .chain(made[..10].chunks(1))
        .map(|one| autoscaler.delete("web", one));
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(autoscaler.target("web").await.unwrap(), 2);

    assert_eq!(autoscaler.settle("web").await.unwrap(), made[10..]);
    autoscaler.delete("web", &made[..10]).await.unwrap();
    autoscaler.delete("web", &[]).await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 2);
    assert_eq!(autoscaler.cloud().faults().count(Method::Delete), 10);
}

#[tokio::test(start_paused = true)]
async fn one_stranger_refuses_the_whole_batch() {
    let autoscaler = farm().await;
    let mut batch = running(&autoscaler, 2).await;
    assert_eq!(
        autoscaler.delete("batch", &batch).await.unwrap_err().code(),
        Code::NotFound
    );
    batch[1].id = autoscaler.cloud().plant(Marks::default());
    assert_eq!(
        autoscaler.delete("web", &batch).await.unwrap_err().code(),
        Code::NotFound
    );
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Running, Running]);
    assert_eq!(autoscaler.cloud().faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn the_minimum_protects_working_nodes_but_not_failed_launches() {
    let autoscaler = farm_with(&CONFIG.replace("maxSize", "minSize: 2, maxSize")).await;
    let made = running(&autoscaler, 1).await;
    autoscaler.cloud().world().sold_out_zones = vec!["zone-a".into()];
    autoscaler.increase("web", 1).await.unwrap();
    let instances = autoscaler.settle("web").await.unwrap();

    assert_eq!(
        autoscaler.delete("web", &made).await.unwrap_err().code(),
        Code::FailedPrecondition
    );
    autoscaler.delete("web", &instances[1..]).await.unwrap();
    assert_eq!(states(&autoscaler).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn a_definite_refusal_reaches_the_caller_and_the_machine_stays() {
    let autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    autoscaler
        .cloud()
        .faults()
        .once(Method::Delete, Fault::Fail(ErrorKind::Denied));
    assert_eq!(
        autoscaler.delete("web", &made).await.unwrap_err().code(),
        Code::PermissionDenied
    );
    assert_eq!(states(&autoscaler).await, [Running]);
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.cloud().live_ids().len(), 1);

    autoscaler.delete("web", &made).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_failing_delete_answers_at_half_the_deadline_and_stays_listed_until_it_works() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    cloud
        .faults()
        .standing
        .insert(Method::Delete, Fault::Fail(ErrorKind::Unavailable));
    let began = Instant::now();
    autoscaler.delete("web", &made).await.unwrap();
    assert_eq!(began.elapsed(), Duration::from_millis(2500));

    // It was promised, so even a refusal no longer undoes it.
    cloud
        .faults()
        .standing
        .insert(Method::Delete, Fault::Fail(ErrorKind::Denied));
    catch_up(&autoscaler).await;
    assert_eq!(
        (
            states(&autoscaler).await,
            autoscaler.target("web").await.unwrap()
        ),
        (vec![Deleting], 0)
    );
    cloud.faults().standing.clear();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(cloud.live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_machine_whose_marks_were_removed_is_not_touched() {
    let autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    autoscaler.cloud().world().server(&made[0].id).marks = Marks::default();
    autoscaler.delete("web", &made).await.unwrap();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(autoscaler.cloud().faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn a_cached_placeholder_removes_nothing_once_its_machine_runs() {
    // The kit may not have heard yet that it runs.
    for seconds_later in [12, 600] {
        let autoscaler = farm().await;
        autoscaler.cloud().faults().delay = Duration::from_secs(1);
        autoscaler.cloud().world().boot_time = Duration::from_secs(11);
        autoscaler.increase("web", 1).await.unwrap();
        let cached = autoscaler.instances("web").await.unwrap();
        assert!(cached[0].is_placeholder());
        wait(seconds_later).await;

        autoscaler.delete("web", &cached).await.unwrap();
        assert_eq!(autoscaler.target("web").await.unwrap(), 1);
        assert_eq!(autoscaler.settle("web").await.unwrap()[0].state, Running);
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_a_placeholder_whose_create_is_under_way_leaves_no_machine() {
    let autoscaler = farm().await;
    autoscaler.cloud().faults().delay = Duration::from_secs(10);
    autoscaler.cloud().world().boot_time = Duration::from_secs(60);
    autoscaler.increase("web", 1).await.unwrap();
    wait(1).await;
    autoscaler
        .delete("web", &autoscaler.instances("web").await.unwrap())
        .await
        .unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert!(autoscaler.cloud().world().servers[0].deleted_by_provider);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_has_run_is_never_reported_as_failed() {
    let autoscaler = farm().await;
    let made = running(&autoscaler, 1).await;
    let error = scalewright::Error::new(ErrorKind::Other, "a later action failed");
    autoscaler.cloud().world().server(&made[0].id).state = Some(State::Failed(error));
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn a_machine_is_read_again_when_a_rate_limit_comes_between_read_and_delete() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    cloud.faults().delay = Duration::from_secs(2);
    cloud
        .faults()
        .once(Method::Create, Fault::Fail(ErrorKind::RateLimited));
    autoscaler.increase("batch", 1).await.unwrap();
    autoscaler.delete("web", &made).await.unwrap();

    cloud.world().server(&made[0].id).marks = Marks::default();
    assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    assert_eq!(cloud.faults().count(Method::Delete), 0);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_is_answered_with_an_error_sends_no_more_deletes() {
    // When the call ends, the second delete is waiting for another try, or is under way.
    for delay in [0, 2] {
        let autoscaler = farm().await;
        let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 2).await);
        cloud.faults().delay = Duration::from_secs(delay);
        let refusal = Fault::Fail(ErrorKind::Denied);
        cloud.faults().once(Method::Get, refusal);
        for _ in 0..4 {
            let busy = Fault::Fail(ErrorKind::Unavailable);
            cloud.faults().once(Method::Delete, busy);
        }
        autoscaler.delete("web", &made).await.unwrap_err();

        // The autoscaler has untainted both nodes, so pods land on them again.
        catch_up(&autoscaler).await;
        assert_eq!(autoscaler.instances("web").await.unwrap(), made);
        autoscaler.delete("web", &made).await.unwrap();
        assert_eq!(autoscaler.settle("web").await.unwrap(), []);
    }
}
