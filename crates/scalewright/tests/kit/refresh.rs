//! News shows at Refresh, and Refresh is quick and honest.

use std::time::Duration;

use scalewright::{ErrorKind, Marks, testing::InstanceState::*};
use tonic::Code;

use crate::{
    clouds::{Fault, Method},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn outside_changes_show_only_at_refresh() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    cloud.destroy(&made[0].id);
    let planted = cloud.plant_ours();
    wait(240).await;
    assert_eq!(autoscaler.instances("web").await.unwrap(), made);
    assert_eq!(autoscaler.group_of(&planted).await.unwrap(), None);

    autoscaler.refresh().await.unwrap();
    assert_eq!(autoscaler.instances("web").await.unwrap()[0].id, planted);
    assert_eq!(autoscaler.group_of(&made[0].id).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_staler_than_promised_undoes_nothing() {
    let autoscaler = farm().await;
    let (cloud, old) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    autoscaler.delete("web", &old).await.unwrap();
    autoscaler.settle("web").await.unwrap();
    cloud.faults().lag = Duration::from_secs(25);
    autoscaler.increase("web", 2).await.unwrap();
    for _ in 0..60 {
        wait(1).await;
        autoscaler.refresh().await.unwrap();
        assert_eq!(autoscaler.target("web").await.unwrap(), 2);
        assert_eq!(autoscaler.group_of(&old[0].id).await.unwrap(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_list_loses_no_machine_that_get_finds_or_cannot_judge() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 3).await);
    cloud.world().skip_rate = 1.0;
    for fault in [
        None,
        Some(Fault::Fail(ErrorKind::NotFound)),
        Some(Fault::Hang),
    ] {
        cloud
            .faults()
            .standing
            .extend(fault.map(|fault| (Method::Get, fault)));
        catch_up(&autoscaler).await;
        assert_eq!(autoscaler.instances("web").await.unwrap(), made);
    }
}

#[tokio::test(start_paused = true)]
async fn refresh_fails_past_max_staleness_while_reads_keep_the_last_good_list() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 2).await);
    cloud
        .faults()
        .standing
        .insert(Method::List, Fault::Fail(ErrorKind::Denied));
    catch_up(&autoscaler).await;
    wait(120).await;

    let status = autoscaler.refresh().await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert_eq!(
        status.message(),
        "the last good list is older than maxStaleness (5m): listing machines: the cloud says no"
    );
    assert_eq!(autoscaler.instances("web").await.unwrap(), made);
    cloud.faults().standing.clear();
    catch_up(&autoscaler).await;
}

#[tokio::test(start_paused = true)]
async fn lists_come_at_their_own_pace_however_often_refresh_is_called() {
    let autoscaler = farm().await;
    for _ in 0..3599 {
        wait(1).await;
        autoscaler.refresh().await.unwrap();
    }
    assert_eq!(autoscaler.cloud().faults().count(Method::List), 60);
}

#[tokio::test(start_paused = true)]
async fn a_machine_that_gets_its_marks_back_returns_to_its_group() {
    let autoscaler = farm().await;
    let (cloud, made) = (autoscaler.cloud(), running(&autoscaler, 1).await);
    let marks = std::mem::replace(
        &mut cloud.world().server(&made[0].id).marks,
        Marks::of_cluster("other"),
    );
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, []);
    cloud.world().server(&made[0].id).marks = marks;
    catch_up(&autoscaler).await;
    assert_eq!(states(&autoscaler).await, [Running]);
}

#[tokio::test(start_paused = true)]
async fn no_kind_of_foreign_node_is_an_error() {
    let autoscaler = farm().await;
    for id in [
        "",
        "k3s://control-plane",
        "farm://",
        "farm://999",
        "scalewright://pending/",
        "scalewright://pending/x/y",
        "\0",
    ] {
        assert_eq!(autoscaler.group_of(id).await.unwrap(), None, "{id:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_catalog_that_hangs_holds_up_no_list() {
    let autoscaler = farm().await;
    let cloud = autoscaler.cloud();
    cloud.faults().standing.insert(Method::Catalog, Fault::Hang);
    for _ in 0..359 {
        wait(10).await;
        autoscaler.refresh().await.unwrap();
    }
    assert_eq!(cloud.faults().count(Method::List), 60);
    assert!(cloud.faults().count(Method::Catalog) > 2);
}
