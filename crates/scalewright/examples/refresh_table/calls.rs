//! Makes one call by name, and writes down everything that it answers.

use std::fmt::Debug;

use prost_types::{Duration, Timestamp};
use scalewright::{
    proto::{externalgrpc::*, kubernetes as k8s},
    testing::Autoscaler,
};
use tonic::{Response, Status};

use crate::cloud::Cloud;

/// One machine that is there from the start, and one that appears later.
const MACHINES: [&str; 2] = ["test://1", "test://3"];

pub async fn answers(autoscaler: &Autoscaler<Cloud>, call: &str) -> Vec<String> {
    let mut answers = Vec::new();
    for group in ["web", "train", "batch"] {
        for machine in MACHINES {
            answers.push(answer(autoscaler, call, group, machine).await);
        }
    }
    answers
}

async fn answer(autoscaler: &Autoscaler<Cloud>, call: &str, group: &str, machine: &str) -> String {
    let (mut grpc, id) = (autoscaler.grpc(), group.to_owned());
    let node = ExternalGrpcNode {
        provider_id: machine.to_owned(),
        labels: [("node.kubernetes.io/instance-type".into(), "small".into())].into(),
        ..Default::default()
    };
    let at = |seconds| Some(Timestamp { seconds, nanos: 0 });
    match call {
        "Refresh" => text(autoscaler.refresh().await),
        "NodeGroups" => text(autoscaler.groups().await),
        "NodeGroupForNode" => {
            let request = NodeGroupForNodeRequest { node: Some(node) };
            reply(grpc.node_group_for_node(request).await)
        }
        "NodeGroupTargetSize" => text(autoscaler.target(group).await),
        // As text, which leaves out the random part of a placeholder's ID.
        "NodeGroupNodes" => text(autoscaler.instances(group).await.map(|instances| {
            instances
                .iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>()
        })),
        "NodeGroupTemplateNodeInfo" => text(autoscaler.template(group).await),
        "NodeGroupGetOptions" => {
            let defaults = Some(default_options());
            let request = NodeGroupAutoscalingOptionsRequest { id, defaults };
            reply(grpc.node_group_get_options(request).await)
        }
        "NodeGroupIncreaseSize" => text(autoscaler.increase(group, 2).await),
        "NodeGroupDeleteNodes" => {
            let request = NodeGroupDeleteNodesRequest {
                id,
                nodes: vec![node],
            };
            reply(grpc.node_group_delete_nodes(request).await)
        }
        "NodeGroupDecreaseTargetSize" => text(autoscaler.decrease(group, -1).await),
        "PricingNodePrice" => {
            let request = PricingNodePriceRequest {
                node: Some(node),
                start_timestamp: at(0),
                end_timestamp: at(3600),
                ..Default::default()
            };
            reply(grpc.pricing_node_price(request).await)
        }
        "PricingPodPrice" => {
            let request = PricingPodPriceRequest {
                pod: Some(one_core_pod()),
                start_timestamp: at(0),
                end_timestamp: at(3600),
                ..Default::default()
            };
            reply(grpc.pricing_pod_price(request).await)
        }
        "GPULabel" => reply(grpc.gpu_label(GpuLabelRequest {}).await),
        "GetAvailableGPUTypes" => reply(
            grpc.get_available_gpu_types(GetAvailableGpuTypesRequest {})
                .await,
        ),
        "Cleanup" => reply(grpc.cleanup(CleanupRequest {}).await),
        _ => panic!("the experiment cannot make the call {call}"),
    }
}

fn reply<T: Debug>(result: Result<Response<T>, Status>) -> String {
    text(result.map(Response::into_inner))
}

fn text<T: Debug>(result: Result<T, Status>) -> String {
    format!("{:?}", result.map_err(|status| status.message().to_owned()))
}

fn default_options() -> NodeGroupAutoscalingOptions {
    let minutes = |count: i64| {
        Some(Duration {
            seconds: count * 60,
            nanos: 0,
        })
    };
    NodeGroupAutoscalingOptions {
        scale_down_unneeded_duration: minutes(10),
        scale_down_unready_duration: minutes(20),
        max_node_provision_duration: minutes(15),
        ..Default::default()
    }
}

fn one_core_pod() -> k8s::Pod {
    let resources = Some(k8s::ResourceRequirements {
        requests: [("cpu".into(), k8s::Quantity { string: "1".into() })].into(),
        ..Default::default()
    });
    k8s::Pod {
        spec: Some(k8s::PodSpec {
            resources,
            ..Default::default()
        }),
        ..Default::default()
    }
}
