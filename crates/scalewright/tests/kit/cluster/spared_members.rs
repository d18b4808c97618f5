//! The autoscaler names a spared member again while the first removal is still under way.

use std::time::Duration;

use scalewright::{
    ErrorKind,
    testing::{Autoscaler, Cluster},
};

use crate::{
    clouds::{Fault, Method, Pools},
    support::*,
};

#[tokio::test(start_paused = true)]
async fn a_member_with_a_pod_does_not_slip_back_into_a_removal_that_spared_it() {
    let cluster = Cluster::new("uid");
    let autoscaler = Autoscaler::<Pools>::node_groups_in(CONFIG, Some(&cluster)).await;
    let autoscaler = autoscaler.unwrap();
    wait(31).await;
    let made = running(&autoscaler, 2).await;
    cluster.join("busy", &made[0].id);
    cluster.join("empty", &made[1].id);
    cluster.set_pod("busy", Some("shop/web"));
    cluster.slow_down_pod_lists(Duration::from_secs(2));
    let cloud = autoscaler.cloud();
    (cloud.faults()).once(Method::Delete, Fault::Fail(ErrorKind::Unavailable));

    // By then the first try has spared it, and the second is reading the other member's pods.
    let again = async {
        wait(4).await;
        autoscaler.delete("web", &made[..1]).await
    };
    let _answers = tokio::join!(autoscaler.delete("web", &made), again);
    catch_up(&autoscaler).await;
    assert_eq!(cloud.world().removed, [made[1].id.clone()]);
    assert_eq!(autoscaler.instances("web").await.unwrap(), made[..1]);
}
