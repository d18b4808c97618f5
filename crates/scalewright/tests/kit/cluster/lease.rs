//! One writer.

use std::time::Duration;

use scalewright::testing::InstanceState;

use super::*;
use crate::clouds::{Fault, Method};

/// Calls Refresh as an autoscaler does, for so many seconds. Returns the last answer.
async fn keep_calling<C>(autoscaler: &Autoscaler<C>, seconds: u64) -> Result<(), Status> {
    for _ in 0..seconds / 5 {
        let _ = autoscaler.refresh().await;
        wait(5).await;
    }
    autoscaler.refresh().await
}

#[tokio::test(start_paused = true)]
async fn a_second_process_stands_by_and_takes_over_after_a_kill() {
    let cluster = Cluster::new(UID);
    let first = farm_in(&cluster, CONFIG).await;
    let second = first.another_in(Some(&cluster)).await.unwrap();
    let (mine, theirs) = tokio::join!(keep_calling(&first, 300), keep_calling(&second, 300));
    mine.unwrap();
    assert_refused(theirs, "stands by");
    assert_refused(second.increase("web", 1).await, "stands by");

    drop(first);
    wait(12).await;
    assert_refused(second.refresh().await, "stands by");
    wait(8).await;
    assert_eq!(running(&second, 2).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_is_stopped_hands_over_at_once() {
    let cluster = Cluster::new(UID);
    let first = pools_in(&cluster, CONFIG).await;
    let second = first.another_in(Some(&cluster)).await.unwrap();
    assert_refused(second.increase("web", 1).await, "stands by");
    first.shut_down().await;
    wait(3).await;
    second.refresh().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_nobody_calls_yields_to_a_standby_that_is_called() {
    let cluster = Cluster::new(UID);
    let first = farm_in(&cluster, CONFIG).await;
    let second = first.another_in(Some(&cluster)).await.unwrap();
    wait(300).await;
    first.refresh().await.unwrap();
    keep_calling(&second, 30).await.unwrap();
    assert_refused(first.increase("web", 1).await, "stands by");
}

#[tokio::test(start_paused = true)]
async fn a_holder_that_cannot_renew_stops_before_a_standby_starts() {
    let (cluster, slow) = (Cluster::new(UID), Duration::from_secs(24));
    let first = farm_in(&cluster, CONFIG).await;
    let second = first.another_in(Some(&cluster.clone())).await.unwrap();
    // Each create would take effect 12 s after it began, as behind a provider's own rate limit.
    first.cloud().faults().delay = slow;
    first.increase("web", 20).await.unwrap();
    cluster.set_reachable(false);
    wait(11).await;
    assert_refused(first.refresh().await, "cannot renew");
    assert_eq!(first.target("web").await.unwrap(), 20);
    assert_refused(second.refresh().await, "stands by");

    keep_calling(&second, 60).await.unwrap();
    cluster.set_reachable(true);
    keep_calling(&second, 300).await.unwrap();
    assert_eq!(first.cloud().live_ids(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn work_goes_on_after_an_outage_in_which_nobody_took_over() {
    let cluster = Cluster::new(UID);
    let autoscaler = farm_in(&cluster, CONFIG).await;
    autoscaler.cloud().faults().delay = Duration::from_secs(8);
    autoscaler.increase("web", 30).await.unwrap();
    cluster.set_reachable(false);
    wait(120).await;
    assert!(autoscaler.cloud().live_ids().len() < 30);
    cluster.set_reachable(true);
    wait(5).await;
    assert_eq!(autoscaler.settle("web").await.unwrap().len(), 30);
    assert_eq!(autoscaler.cloud().live_ids().len(), 30);
}

#[tokio::test(start_paused = true)]
async fn a_delete_is_not_sent_in_a_later_term_and_its_machine_shows_again() {
    let cluster = Cluster::new(UID);
    let first = farm_in(&cluster, CONFIG).await;
    let ids = joined(&first, &cluster, 1).await;
    let busy = Fault::Fail(scalewright::ErrorKind::Unavailable);
    (first.cloud().faults().standing).insert(Method::Delete, busy);
    delete_as(&first, &[&ids[0]], None).await.unwrap();

    let second = first.another_in(Some(&cluster.clone())).await.unwrap();
    cluster.set_reachable(false);
    keep_calling(&second, 30).await.unwrap();
    second.shut_down().await;
    first.cloud().faults().standing.clear();
    cluster.set_reachable(true);
    keep_calling(&first, 200).await.unwrap();
    let shown = first.instances("web").await.unwrap();
    assert_eq!(shown[0].state, InstanceState::Running);
    assert_eq!(first.cloud().live_ids(), ids);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_lease_lets_no_standby_in_beside_its_holder() {
    let cluster = Cluster::new(UID);
    let first = farm_in(&cluster, CONFIG).await;
    let second = first.another_in(Some(&cluster.clone())).await.unwrap();
    wait(5).await;
    cluster.set_reachable(false);
    cluster.remove_lease(LEASE);
    for _ in 0..30 {
        let (mine, theirs) = (first.refresh().await, second.refresh().await);
        assert!(mine.is_err() || theirs.is_err());
        wait(1).await;
    }
    second.refresh().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn writes_stop_while_none_of_the_autoscaler_s_nodes_exists_here() {
    let cluster = Cluster::new(UID);
    cluster.join("control-plane", "other://1");
    let autoscaler = farm_in(&cluster, CONFIG).await;
    for _ in 0..=30 {
        autoscaler.refresh().await.unwrap();
        // One name in common proves nothing.
        ask_about(&autoscaler, "control-plane", "farm://77").await;
        ask_about(&autoscaler, "worker", "farm://78").await;
        wait(10).await;
    }
    assert_refused(autoscaler.refresh().await, "--kubeconfig");
    assert_refused(autoscaler.increase("web", 1).await, "--kubeconfig");
    ask_about(&autoscaler, "control-plane", "other://1").await;
    autoscaler.increase("web", 1).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn made_up_nodes_do_not_count_against_the_cluster() {
    let autoscaler = farm_in(&Cluster::new(UID), CONFIG).await;
    for _ in 0..60 {
        autoscaler.group_of("farm://1").await.unwrap();
        ask_about(&autoscaler, "template-node-for-web-1", "").await;
        ask_about(&autoscaler, "scalewright-check-1", "farm://1").await;
        wait(10).await;
    }
    autoscaler.refresh().await.unwrap();
}
