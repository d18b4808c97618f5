//! Bounds hold when a request is sent.

use std::time::Duration;

use scalewright::{ErrorKind, testing::InstanceState::Running};

use super::*;
use crate::{
    clouds::{Fault, Method},
    support::{catch_up, farm_with, states},
};

const BUSY: Fault = Fault::Fail(ErrorKind::Unavailable);

fn sized(min: u32, max: u32) -> String {
    CONFIG.replace("maxSize: 30", &format!("minSize: {min}, maxSize: {max}"))
}

#[tokio::test(start_paused = true)]
async fn a_restart_buys_nothing_twice_under_a_lagging_list_and_a_false_one() {
    // The list at the start, and then each of the two that creates wait for.
    for false_at in [0, 25, 30_500] {
        let mut autoscaler = farm_with(&sized(0, 10)).await;
        let cloud = autoscaler.cloud();
        wait(60).await;
        cloud.faults().lag = Duration::from_secs(29);
        autoscaler.increase("web", 10).await.unwrap();
        wait(1).await;
        cloud.world().false_lists = u32::from(false_at == 0);
        autoscaler.restart().await.unwrap();
        autoscaler.increase("web", 10).await.unwrap();
        tokio::time::sleep(Duration::from_millis(false_at)).await;
        cloud.world().false_lists = u32::from(false_at != 0);
        catch_up(&autoscaler).await;
        assert_eq!(cloud.world().servers.len(), 10, "{false_at}");
        assert_eq!(autoscaler.target("web").await.unwrap(), 10);
    }
}

#[tokio::test(start_paused = true)]
async fn lowering_the_maximum_cancels_the_launches_that_are_unsent() {
    let autoscaler = farm_with(CONFIG).await;
    autoscaler.cloud().faults().delay = Duration::from_secs(10);
    autoscaler.increase("web", 30).await.unwrap();
    wait(1).await;
    autoscaler.set_config(&sized(0, 10));
    autoscaler.refresh().await.unwrap();
    assert_eq!(autoscaler.target("web").await.unwrap(), 10);
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.cloud().live_ids().len(), 10);
}

#[tokio::test(start_paused = true)]
async fn machines_from_outside_take_the_place_of_launches() {
    let autoscaler = farm_with(&sized(0, 3)).await;
    autoscaler.cloud().plant_ours();
    autoscaler.cloud().plant_ours();
    // Listed, but not shown by a Refresh yet.
    wait(70).await;
    autoscaler.increase("web", 3).await.unwrap();
    catch_up(&autoscaler).await;
    assert_eq!(autoscaler.cloud().live_ids().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_launch_waits_for_the_delete_that_makes_its_room() {
    let autoscaler = farm_with(&sized(0, 2)).await;
    let (cloud, machines) = (autoscaler.cloud(), running(&autoscaler, 2).await);
    cloud.faults().standing.insert(Method::Delete, BUSY);
    autoscaler.delete("web", &machines[..1]).await.unwrap();
    autoscaler.increase("web", 1).await.unwrap();
    wait(100).await;
    assert_eq!(cloud.world().servers.len(), 2);
    cloud.faults().standing.clear();
    catch_up(&autoscaler).await;
    assert_eq!(cloud.live_ids(), ["farm://2", "farm://3"]);
}

#[tokio::test(start_paused = true)]
async fn a_late_delete_does_not_take_a_group_below_its_minimum() {
    let farm = farm_with(&sized(1, 3)).await;
    let machines = running(&farm, 2).await;
    farm.cloud().faults().standing.insert(Method::Delete, BUSY);
    farm.delete("web", &machines[..1]).await.unwrap();
    farm.cloud().destroy(&machines[1].id);
    catch_up(&farm).await;
    farm.cloud().faults().standing.clear();
    catch_up(&farm).await;
    assert_eq!(states(&farm).await, [Running]);

    let pools = Autoscaler::<Pools>::node_groups(&sized(1, 3))
        .await
        .unwrap();
    let machines = running(&pools, 2).await;
    pools.cloud().faults().standing.insert(Method::Delete, BUSY);
    pools.delete("web", &machines[..1]).await.unwrap();
    pools.cloud().world().edit("web", |pool| {
        pool.target -= u32::from(pool.machines.pop().is_some());
    });
    pools.cloud().faults().standing.clear();
    catch_up(&pools).await;
    assert_eq!(states(&pools).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn a_cloud_s_own_group_is_not_grown_past_a_maximum_that_was_reached_or_lowered() {
    let pools = Autoscaler::<Pools>::node_groups(&sized(0, 3))
        .await
        .unwrap();
    pools.cloud().world().edit("web", |pool| pool.target = 2);
    assert_refused(pools.increase("web", 2).await, "maxSize");

    pools.cloud().faults().standing.insert(Method::Create, BUSY);
    pools.increase("batch", 3).await.unwrap();
    pools.set_config(&sized(0, 2));
    pools.refresh().await.unwrap();
    pools.cloud().faults().standing.clear();
    catch_up(&pools).await;
    let targets = ["web", "batch"].map(|id| pools.cloud().world().pool(id).target);
    assert_eq!(targets, [2, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_delete_that_must_wait_for_a_start_to_settle_is_not_promised() {
    let mut pools = Autoscaler::<Pools>::node_groups(CONFIG).await.unwrap();
    let machines = running(&pools, 1).await;
    pools.restart().await.unwrap();
    assert_refused(pools.delete("web", &machines).await, "listLag");
    assert_eq!(states(&pools).await, [Running]);
    wait(30).await;
    pools.delete("web", &machines).await.unwrap();
    assert_eq!(pools.cloud().world().pool("web").target, 0);
}
