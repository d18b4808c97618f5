//! What a real API server cannot be made to do on demand: lag, lose a reply, and go down.

use std::time::Duration;

use axum::http::StatusCode;
use cluster_api_provider::ClusterApi;
use scalewright::{Change, ErrorKind, NodeGroups, testing::Autoscaler};
use tokio::time::{sleep, timeout};

use crate::fake_cloud::{FakeCloud, WEB};

const STORED: (StatusCode, bool) = (StatusCode::GATEWAY_TIMEOUT, true);
const NOT_STORED: (StatusCode, bool) = (StatusCode::GATEWAY_TIMEOUT, false);

async fn start(replicas: i32) -> (FakeCloud, Autoscaler<ClusterApi>) {
    let cloud = FakeCloud::start().await;
    let autoscaler = Autoscaler::node_groups(&cloud.config().to_string())
        .await
        .unwrap();
    autoscaler.increase(WEB, replicas).await.unwrap();
    autoscaler.settle(WEB).await.unwrap();
    (cloud, autoscaler)
}

async fn eventually(condition: impl AsyncFn() -> bool) {
    let holds = async {
        while !condition().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(60), holds).await.unwrap();
}

#[tokio::test]
async fn capi_9_a_list_shows_our_write_while_the_watches_lag() {
    let (cloud, autoscaler) = start(1).await;
    cloud.world().watches_lag = true;
    autoscaler.increase(WEB, 2).await.unwrap();
    eventually(async || cloud.world().replicas() == 3).await;
    let listed = autoscaler.cloud().list(&[]).await.unwrap();
    assert_eq!((listed[0].target, listed[0].members.len()), (3, 3));
}

#[tokio::test]
async fn a_group_that_cannot_be_read_does_not_stop_the_news_of_another() {
    let (cloud, autoscaler) = start(1).await;
    let has_group = async |id: &str| {
        autoscaler.refresh().await.unwrap();
        let groups = autoscaler.groups().await.unwrap();
        groups.iter().any(|group| group.id == id)
    };
    // A write that is never stored leaves the store looking as if it trailed.
    cloud.world().scale_faults = vec![(StatusCode::FORBIDDEN, false)];
    let change = Change::new(WEB, 1, 2, Vec::new());
    autoscaler.cloud().grow(&change).await.unwrap_err();
    cloud.world().unreadable = "web";
    autoscaler.cloud().list(&[]).await.unwrap_err();

    cloud.world().add_group("workers");
    eventually(async || has_group("MachineSet/default/workers").await).await;
    assert!(has_group(WEB).await);
    assert_eq!(autoscaler.instances(WEB).await.unwrap().len(), 1);
}

#[tokio::test]
async fn capi_13_a_timeout_moves_the_replicas_once_whether_or_not_the_write_was_stored() {
    for fault in [STORED, NOT_STORED] {
        let (cloud, autoscaler) = start(2).await;
        let victim = autoscaler.instances(WEB).await.unwrap().split_off(1);
        cloud.world().scale_faults = vec![fault];
        autoscaler.increase(WEB, 1).await.unwrap();
        autoscaler.settle(WEB).await.unwrap();
        cloud.world().scale_faults = vec![fault];
        autoscaler.delete(WEB, &victim).await.unwrap();
        autoscaler.shut_down().await;
        assert_eq!(cloud.world().replicas(), 2);
        assert_eq!(cloud.world().machines(), ["web-1", "web-3"]);
    }
}

#[tokio::test]
async fn capi_14_the_mark_stays_while_an_earlier_attempt_may_still_land() {
    let (cloud, autoscaler) = start(2).await;
    cloud.world().scale_faults = vec![NOT_STORED, (StatusCode::FORBIDDEN, false)];
    let change = Change::new(WEB, 1, 1, vec!["fake://web-2".to_owned()]);
    for expected in [ErrorKind::OutcomeUnknown, ErrorKind::Denied] {
        let failure = autoscaler.cloud().remove(&change).await.unwrap_err();
        assert_eq!(failure.kind(), expected);
        assert!(cloud.world().is_marked("web-2"));
    }
}

#[tokio::test]
async fn the_annotations_that_outlive_an_upgrade_keep_their_form() {
    let (cloud, autoscaler) = start(3).await;
    let victims = ["fake://web-2", "fake://web-3"].map(str::to_owned);
    let change = Change::new(WEB, 2, 1, victims.to_vec());
    autoscaler.cloud().remove(&change).await.unwrap();
    let stored = |key| cloud.world().annotation(key);
    assert_eq!(stored("scalewright.dev/removed-machines"), "web-2,web-3");
    assert_eq!(stored("scalewright.dev/last-change"), change.token);
}

#[tokio::test]
async fn a_failed_deletion_is_sent_again_without_a_second_decrement() {
    let (cloud, autoscaler) = start(2).await;
    let victim = autoscaler.instances(WEB).await.unwrap().split_off(1);
    cloud.world().controller_is_down = true;
    cloud.world().delete_faults = vec![StatusCode::SERVICE_UNAVAILABLE];
    autoscaler.delete(WEB, &victim).await.unwrap();
    eventually(async || cloud.world().machines() == ["web-1"]).await;
    assert_eq!(cloud.world().delete_faults.len(), 0);
    assert_eq!(cloud.world().replicas(), 1);
}

#[tokio::test]
async fn lists_fail_while_the_watches_are_down_and_recover_by_themselves() {
    let (cloud, autoscaler) = start(1).await;
    cloud.world().is_down = true;
    eventually(async || autoscaler.cloud().list(&[]).await.is_err()).await;
    cloud.world().is_down = false;
    eventually(async || autoscaler.cloud().list(&[]).await.is_ok()).await;
    autoscaler.increase(WEB, 1).await.unwrap();
    assert_eq!(autoscaler.settle(WEB).await.unwrap().len(), 2);
}

#[tokio::test]
async fn the_first_list_outwaits_a_server_whose_cache_is_cold() {
    let cloud = FakeCloud::start().await;
    cloud.world().warm_up = 2;
    let autoscaler = Autoscaler::<ClusterApi>::node_groups(&cloud.config().to_string()).await;
    assert_eq!(autoscaler.unwrap().groups().await.unwrap()[0].id, WEB);
}
