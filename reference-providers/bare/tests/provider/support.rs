//! Short forms of the calls. They skip the socket, so that tests can pause the clock.

use bare_provider::Provider;
use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use scalewright_proto::tonic::{Code, Request, Response, Status};

pub const SAMPLE: &str = include_str!("../../config.yaml");

pub fn sample() -> Provider {
    Provider::from_yaml(SAMPLE).unwrap()
}

/// The sample configuration with one piece of text changed.
pub fn edited(from: &str, to: &str) -> String {
    assert!(SAMPLE.contains(from), "the sample has no {from:?}");
    SAMPLE.replace(from, to)
}

pub fn code<T>(answer: Result<Response<T>, Status>) -> Code {
    answer.map_or_else(|status| status.code(), |_| Code::Ok)
}

pub fn node(provider_id: &str) -> ExternalGrpcNode {
    ExternalGrpcNode {
        provider_id: provider_id.into(),
        name: "worker".into(),
        ..Default::default()
    }
}

/// What the autoscaler sends for an instance that has no Node.
pub fn fake_node(provider_id: &str) -> ExternalGrpcNode {
    let reason = "k8s.io/cluster-autoscaler/fake-node-reason";
    ExternalGrpcNode {
        name: provider_id.into(),
        annotations: [(reason.into(), "unregistered".into())].into(),
        ..node(provider_id)
    }
}

pub async fn wait_and_refresh(provider: &Provider, milliseconds: u64) {
    tokio::time::advance(std::time::Duration::from_millis(milliseconds)).await;
    provider
        .refresh(Request::new(RefreshRequest::default()))
        .await
        .unwrap();
}

pub async fn increase(provider: &Provider, id: &str, delta: i32) -> Code {
    let request = NodeGroupIncreaseSizeRequest {
        id: id.into(),
        delta,
        ..Default::default()
    };
    code(
        provider
            .node_group_increase_size(Request::new(request))
            .await,
    )
}

pub async fn decrease(provider: &Provider, id: &str, delta: i32) -> Code {
    let request = NodeGroupDecreaseTargetSizeRequest {
        id: id.into(),
        delta,
        ..Default::default()
    };
    code(
        provider
            .node_group_decrease_target_size(Request::new(request))
            .await,
    )
}

pub async fn delete(provider: &Provider, id: &str, nodes: &[ExternalGrpcNode]) -> Code {
    let request = NodeGroupDeleteNodesRequest {
        id: id.into(),
        nodes: nodes.to_vec(),
        ..Default::default()
    };
    code(
        provider
            .node_group_delete_nodes(Request::new(request))
            .await,
    )
}

pub async fn target(provider: &Provider, id: &str) -> i32 {
    let request = Request::new(NodeGroupTargetSizeRequest {
        id: id.into(),
        ..Default::default()
    });
    provider
        .node_group_target_size(request)
        .await
        .unwrap()
        .into_inner()
        .target_size
}

pub async fn instances(provider: &Provider, id: &str) -> Vec<Instance> {
    let request = Request::new(NodeGroupNodesRequest {
        id: id.into(),
        ..Default::default()
    });
    provider
        .node_group_nodes(request)
        .await
        .unwrap()
        .into_inner()
        .instances
}

/// Sorted, which puts machines before placeholders.
pub async fn ids(provider: &Provider, id: &str) -> Vec<String> {
    instances(provider, id)
        .await
        .into_iter()
        .map(|instance| instance.id)
        .collect()
}

pub async fn group_of(provider: &Provider, node: ExternalGrpcNode) -> NodeGroup {
    let request = Request::new(NodeGroupForNodeRequest {
        node: Some(node),
        ..Default::default()
    });
    provider
        .node_group_for_node(request)
        .await
        .unwrap()
        .into_inner()
        .node_group
        .unwrap()
}

/// The machines that the cloud has, once its list has caught up.
pub async fn in_cloud(provider: &Provider) -> Vec<String> {
    wait_and_refresh(provider, 2000).await;
    provider.cloud().list().into_keys().collect()
}
