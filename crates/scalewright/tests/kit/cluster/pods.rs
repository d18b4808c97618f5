//! No machine dies under running pods.

use scalewright::{ErrorKind, testing::InstanceState::Running};

use super::*;
use crate::{
    clouds::{Fault, FaultSchedule, Method},
    support::{catch_up, states},
};

async fn only_a_busy_untainted_node_is_spared<C>(autoscaler: &Autoscaler<C>, cluster: &Cluster) {
    let ids = joined(autoscaler, cluster, 4).await;
    for busy in ["node-0", "node-1", "node-2"] {
        cluster.set_pod(busy, Some("shop/db"));
    }
    cluster.set_deletion_taint("node-1", true);
    cluster.set_ready("node-2", Some(false));
    let all = Vec::from_iter(&ids);
    assert_refused(delete_as(autoscaler, &all, None).await, "shop/db");
    catch_up(autoscaler).await;
    let left = autoscaler.instances("web").await.unwrap();
    assert_eq!(
        (left.len(), &left[0].id, left[0].state),
        (1, &ids[0], Running)
    );
    assert_eq!(autoscaler.target("web").await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn only_a_ready_node_with_pods_and_no_taint_stops_its_delete() {
    let [one, other] = [UID; 2].map(Cluster::new);
    only_a_busy_untainted_node_is_spared(&farm_in(&one, CONFIG).await, &one).await;
    only_a_busy_untainted_node_is_spared(&pools_in(&other, CONFIG).await, &other).await;
}

async fn pods_return<C>(
    autoscaler: &Autoscaler<C>,
    cluster: &Cluster,
    with_faults: impl Fn(&dyn Fn(&mut FaultSchedule)),
    failure: ErrorKind,
) {
    let ids = joined(autoscaler, cluster, 1).await;
    with_faults(&|it| it.standing.extend([(Method::Delete, Fault::Fail(failure))]));
    cluster.set_deletion_taint("node-0", true);
    delete_as(autoscaler, &[&ids[0]], None).await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 0);

    cluster.set_deletion_taint("node-0", false);
    cluster.set_pod("node-0", Some("shop/db"));
    with_faults(&|it| it.standing.clear());
    catch_up(autoscaler).await;
    assert_eq!(states(autoscaler).await, [Running], "{failure:?}");
    assert_eq!(autoscaler.target("web").await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_was_answered_ok_is_called_off_when_pods_return() {
    for failure in [
        ErrorKind::Unavailable,
        ErrorKind::OutcomeUnknown,
        ErrorKind::RateLimited,
    ] {
        let [one, other] = [UID; 2].map(Cluster::new);
        let farm = farm_in(&one, CONFIG).await;
        pods_return(&farm, &one, |it| it(&mut farm.cloud().faults()), failure).await;
        assert_eq!(farm.cloud().live_ids().len(), 1);

        let pools = pools_in(&other, CONFIG).await;
        pods_return(
            &pools,
            &other,
            |it| it(&mut pools.cloud().faults()),
            failure,
        )
        .await;
        assert_eq!(pools.cloud().world().removed, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_with_a_wrong_provider_id_or_none_is_found_by_name() {
    let cluster = Cluster::new(UID);
    let autoscaler = farm_in(&cluster, CONFIG).await;
    running(&autoscaler, 2).await;
    let servers = autoscaler.cloud().world().servers.clone();
    for (server, wrong_id) in servers.iter().zip(["", "FARM://misspelt"]) {
        let node = format!("{}.internal", server.name);
        cluster.join(&node, wrong_id);
        cluster.set_pod(&node, Some("shop/db"));
        assert_refused(
            delete_unregistered(&autoscaler, &server.id).await,
            "shop/db",
        );
    }
    assert_eq!(autoscaler.cloud().live_ids().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_delete_waits_for_an_api_server_that_is_out_of_reach() {
    let cluster = Cluster::new(UID);
    let autoscaler = farm_in(&cluster, CONFIG).await;
    let ids = joined(&autoscaler, &cluster, 1).await;
    cluster.set_reachable(false);
    delete_as(&autoscaler, &[&ids[0]], None).await.unwrap();
    wait(120).await;
    assert_eq!(autoscaler.cloud().live_ids(), ids);
    cluster.set_reachable(true);
    wait(70).await;
    assert_eq!(autoscaler.cloud().live_ids(), [""; 0]);
}
