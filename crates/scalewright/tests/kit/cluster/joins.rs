//! Machines that never join stop the buying.

use super::*;
use crate::support::{farm, farm_with, pools};

const MINUTE: u64 = 60;

/// Launches machines, and deletes as unregistered those that are not in `keep`.
async fn fail_to_join<C>(autoscaler: &Autoscaler<C>, count: i32, keep: &[String]) {
    for machine in running(autoscaler, count).await {
        if !keep.contains(&machine.id) {
            delete_unregistered(autoscaler, &machine.id).await.unwrap();
        }
    }
    autoscaler.settle("web").await.unwrap();
}

async fn backs_off_longer_each_time<C>(autoscaler: Autoscaler<C>) {
    for _ in 0..3 {
        fail_to_join(&autoscaler, 1, &[]).await;
    }
    assert_refused(
        autoscaler.increase("web", 1).await,
        "3 machines of web in a row",
    );
    autoscaler.increase("batch", 1).await.unwrap();
    wait(30 * MINUTE).await;
    fail_to_join(&autoscaler, 1, &[]).await;
    wait(50 * MINUTE).await;
    assert_refused(autoscaler.increase("web", 1).await, "no more for 1h");

    autoscaler.set_config(&CONFIG.replace("30", "29"));
    autoscaler.refresh().await.unwrap();
    autoscaler.increase("web", 1).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn three_in_a_row_back_one_group_off_until_time_passes_or_the_file_changes() {
    backs_off_longer_each_time(farm().await).await;
    backs_off_longer_each_time(pools().await).await;
}

#[tokio::test(start_paused = true)]
async fn failures_beside_a_machine_that_joined_do_not_count_but_an_old_node_is_no_excuse() {
    let autoscaler = farm().await;
    let ids = Vec::from_iter(running(&autoscaler, 5).await.into_iter().map(|it| it.id));
    ask_about(&autoscaler, "node", &ids[0]).await;
    for id in &ids[1..] {
        delete_unregistered(&autoscaler, id).await.unwrap();
    }
    fail_to_join(&autoscaler, 2, &ids[..1]).await;
    ask_about(&autoscaler, "node", &ids[0]).await;
    fail_to_join(&autoscaler, 1, &ids[..1]).await;
    assert_refused(autoscaler.increase("web", 1).await, "never joined");
}

#[tokio::test(start_paused = true)]
async fn a_new_join_token_ends_the_back_off() {
    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "expired-7Qx1").unwrap();
    let join = format!(
        "{{method: k3s, server: '127.0.0.1:1', tokenFile: {:?}}}",
        token.path()
    );
    let autoscaler = farm_with(&format!("{CONFIG}join: {join}")).await;
    fail_to_join(&autoscaler, 3, &[]).await;
    assert_refused(autoscaler.increase("web", 1).await, "never joined");
    std::fs::write(&token, "renewed-8Ry2").unwrap();
    autoscaler.increase("web", 1).await.unwrap();
}
