use std::sync::Arc;

use bare_provider::Provider;
use scalewright_proto::externalgrpc::{CleanupRequest, cloud_provider_server::CloudProvider};
use scalewright_proto::tonic::{Code, Request};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_bad_increase_changes_nothing() {
    let provider = sample();
    assert_eq!(increase(&provider, "web", 1).await, Code::Ok);
    for delta in [0, -1, i32::MIN] {
        assert_eq!(
            increase(&provider, "web", delta).await,
            Code::InvalidArgument
        );
    }
    for delta in [20, i32::MAX] {
        assert_eq!(
            increase(&provider, "web", delta).await,
            Code::FailedPrecondition
        );
    }
    assert_eq!(in_cloud(&provider).await.len(), 1);
    assert_eq!(increase(&provider, "web", 19).await, Code::Ok);
}

#[tokio::test(start_paused = true)]
async fn only_the_named_machine_goes_and_only_once() {
    let provider = sample();
    increase(&provider, "web", 3).await;
    let made = in_cloud(&provider).await;
    let twice = [node(&made[0]), node(&made[0])];
    for batch in [&twice[..], &twice[..1], &[]] {
        assert_eq!(delete(&provider, "web", batch).await, Code::Ok);
        assert_eq!(target(&provider, "web").await, 2);
        assert_eq!(in_cloud(&provider).await, made[1..]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_stranger_spoils_the_whole_batch() {
    let provider = sample();
    increase(&provider, "web", 1).await;
    increase(&provider, "train", 2).await;
    let (web, train) = (ids(&provider, "web").await, ids(&provider, "train").await);
    delete(&provider, "train", &[fake_node(&train[1])]).await;

    for stranger in [&train[0], &train[1], "bare://machine/0", "other://1", ""] {
        let batch = [node(&web[0]), node(stranger)];
        assert_eq!(delete(&provider, "web", &batch).await, Code::NotFound);
    }
    assert_eq!(ids(&provider, "web").await, web);
    assert_eq!(in_cloud(&provider).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_minimum_protects_only_registered_nodes() {
    let provider = Provider::from_yaml(&edited("minSize: 0", "minSize: 2")).unwrap();
    increase(&provider, "train", 2).await;
    wait_and_refresh(&provider, 2000).await;
    let [machine, placeholder] = ids(&provider, "train").await.try_into().unwrap();

    assert_eq!(
        delete(&provider, "train", &[node(&machine)]).await,
        Code::FailedPrecondition
    );
    let never_joined = [fake_node(&machine), fake_node(&placeholder)];
    assert_eq!(delete(&provider, "train", &never_joined).await, Code::Ok);
    assert!(in_cloud(&provider).await.is_empty());
    assert_eq!(target(&provider, "train").await, 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_deletions_each_count_once() {
    let provider = Arc::new(sample());
    increase(&provider, "web", 12).await;
    let made = ids(&provider, "web").await;
    let mut calls = tokio::task::JoinSet::new();
    for id in made[..10].iter().chain(&made[..10]) {
        let (provider, batch) = (provider.clone(), [node(id)]);
        calls.spawn(async move { delete(&provider, "web", &batch).await });
    }
    assert_eq!(calls.join_all().await, [Code::Ok; 20]);
    assert_eq!(ids(&provider, "web").await, made[10..]);
}

#[tokio::test(start_paused = true)]
async fn a_decrease_cancels_placeholders_and_never_a_machine() {
    let provider = Provider::from_yaml(&edited("minSize: 0", "minSize: 3")).unwrap();
    increase(&provider, "train", 3).await;
    for delta in [0, 1] {
        assert_eq!(
            decrease(&provider, "train", delta).await,
            Code::InvalidArgument
        );
    }
    for delta in [-3, -4, i32::MIN] {
        assert_eq!(
            decrease(&provider, "train", delta).await,
            Code::FailedPrecondition
        );
    }
    assert_eq!(target(&provider, "train").await, 3);

    assert_eq!(decrease(&provider, "train", -2).await, Code::Ok);
    assert_eq!(target(&provider, "train").await, 1);
    assert_eq!(in_cloud(&provider).await, ids(&provider, "train").await);
    assert_eq!(
        decrease(&provider, "train", -1).await,
        Code::FailedPrecondition
    );
}

#[tokio::test(start_paused = true)]
async fn cleanup_removes_nothing() {
    let provider = sample();
    increase(&provider, "web", 2).await;
    provider
        .cleanup(Request::new(CleanupRequest::default()))
        .await
        .unwrap();
    assert_eq!(in_cloud(&provider).await.len(), 2);
}
