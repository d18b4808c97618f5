//! An options message is sent only where it does no harm, and is then complete.

use scalewright::proto::{
    externalgrpc::{NodeGroupAutoscalingOptions as Options, NodeGroupAutoscalingOptionsRequest},
    kubernetes,
};

use crate::support::*;

fn defaults(old: bool, new: bool) -> Options {
    let old = |seconds: i64| {
        old.then_some(kubernetes::Duration {
            duration: seconds * 1_000_000_000,
        })
    };
    let new = |seconds| new.then_some(prost_types::Duration { seconds, nanos: 0 });
    Options {
        scale_down_utilization_threshold: 0.4,
        scale_down_gpu_utilization_threshold: 0.3,
        zero_or_max_node_scaling: false,
        ignore_daemon_sets_utilization: true,
        scale_down_unneeded_time: old(11),
        scale_down_unready_time: old(22),
        max_node_provision_time: old(33),
        scale_down_unneeded_duration: new(11),
        scale_down_unready_duration: new(22),
        max_node_provision_duration: new(33),
    }
}

async fn answer(group: &str, defaults: Option<Options>) -> Option<Options> {
    let overrides =
        "id: web, options: {scaleDownUtilizationThreshold: 0.7, scaleDownUnneededTime: 1h30m}";
    let autoscaler = farm_with(&CONFIG.replace("id: web", overrides)).await;
    let request = NodeGroupAutoscalingOptionsRequest {
        id: group.into(),
        defaults,
    };
    autoscaler
        .grpc()
        .node_group_get_options(request)
        .await
        .unwrap()
        .into_inner()
        .node_group_autoscaling_options
}

#[tokio::test(start_paused = true)]
async fn every_generation_of_defaults_gets_the_same_complete_answer() {
    let expected = Options {
        scale_down_utilization_threshold: 0.7,
        scale_down_unneeded_time: Some(kubernetes::Duration {
            duration: 5_400_000_000_000,
        }),
        scale_down_unneeded_duration: Some(prost_types::Duration {
            seconds: 5400,
            nanos: 0,
        }),
        ..defaults(true, true)
    };
    for (old, new) in [(true, false), (false, true), (true, true)] {
        assert_eq!(
            answer("web", Some(defaults(old, new))).await,
            Some(expected)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_message_goes_without_an_override_or_to_a_release_with_no_provision_time() {
    assert_eq!(answer("batch", Some(defaults(true, true))).await, None);
    assert_eq!(
        answer(
            "web",
            Some(Options {
                max_node_provision_time: None,
                ..defaults(true, false)
            })
        )
        .await,
        None
    );
    assert_eq!(answer("web", None).await, None);
}
