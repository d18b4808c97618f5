use scalewright_proto::externalgrpc::instance_status::InstanceState;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_machine_runs_only_after_booting_and_a_refresh() {
    let provider = sample();
    let state = async || {
        instances(&provider, "web").await[0]
            .status
            .as_ref()
            .unwrap()
            .instance_state()
    };
    increase(&provider, "web", 1).await;
    wait_and_refresh(&provider, 900).await;
    assert_eq!(state().await, InstanceState::InstanceCreating);

    tokio::time::advance(std::time::Duration::from_secs(60)).await;
    assert_eq!(state().await, InstanceState::InstanceCreating);
    wait_and_refresh(&provider, 0).await;
    assert_eq!(state().await, InstanceState::InstanceRunning);
}

#[tokio::test(start_paused = true)]
async fn outside_changes_show_only_at_refresh() {
    let provider = sample();
    increase(&provider, "web", 1).await;
    let ours = in_cloud(&provider).await;

    provider.cloud().delete(&ours[0]);
    let theirs = provider.cloud().create("web", "small", 1);
    tokio::time::advance(std::time::Duration::from_secs(60)).await;
    assert_eq!(ids(&provider, "web").await, ours);
    wait_and_refresh(&provider, 0).await;
    assert_eq!(ids(&provider, "web").await, theirs);
}

#[tokio::test(start_paused = true)]
async fn a_late_list_does_not_undo_an_increase() {
    let provider = sample();
    increase(&provider, "web", 2).await;
    let made = ids(&provider, "web").await;
    assert_eq!(made.len(), 2);
    assert!(provider.cloud().list().is_empty());
    for _ in 0..10 {
        wait_and_refresh(&provider, 100).await;
        assert_eq!(ids(&provider, "web").await, made);
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_list_does_not_undo_a_deletion() {
    let provider = sample();
    increase(&provider, "web", 1).await;
    let made = in_cloud(&provider).await;
    delete(&provider, "web", &[node(&made[0])]).await;
    assert_eq!(provider.cloud().list().len(), 1);
    for _ in 0..10 {
        wait_and_refresh(&provider, 100).await;
        assert_eq!(target(&provider, "web").await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stock_out_stays_listed_as_creating_with_an_error() {
    let provider = sample();
    increase(&provider, "train", 2).await;
    wait_and_refresh(&provider, 86_400_000).await;

    let listed = instances(&provider, "train").await;
    let [machine, placeholder] = [0, 1].map(|n| listed[n].status.clone().unwrap());
    assert_eq!(machine.instance_state(), InstanceState::InstanceRunning);
    assert_eq!(machine.error_info, None);
    assert_eq!(
        placeholder.instance_state(),
        InstanceState::InstanceCreating
    );
    let error = placeholder.error_info.unwrap();
    assert_eq!(
        (error.error_code.as_str(), error.instance_error_class),
        ("OutOfStock", 1)
    );
    assert_eq!(target(&provider, "train").await, 2);
}
