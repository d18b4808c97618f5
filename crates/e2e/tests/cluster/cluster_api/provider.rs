//! The provider in a test's process, with writes that wait for the API server's answer.

use std::ops::Deref;

use cluster_api_provider::ClusterApi;
use scalewright::{
    proto::externalgrpc as pb,
    testing::{Autoscaler, Instance, InstanceState},
};
use scalewright_e2e::LIMIT;
use tonic::{Request, Status};

/// The kit answers a write after half its deadline, finished or not. On a busy machine the usual
/// deadline would let a test look at the cluster too early.
pub struct Provider(Autoscaler<ClusterApi>);

impl Deref for Provider {
    type Target = Autoscaler<ClusterApi>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub fn patient<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(LIMIT);
    request
}

impl Provider {
    pub async fn start(config: &str) -> scalewright::Result<Self> {
        Autoscaler::node_groups(config).await.map(Self)
    }

    pub async fn increase(&self, group: &str, delta: i32) -> Result<(), Status> {
        let id = group.to_owned();
        let request = patient(pb::NodeGroupIncreaseSizeRequest { id, delta });
        self.grpc()
            .node_group_increase_size(request)
            .await
            .map(drop)
    }

    pub async fn decrease(&self, group: &str, delta: i32) -> Result<(), Status> {
        let id = group.to_owned();
        let request = patient(pb::NodeGroupDecreaseTargetSizeRequest { id, delta });
        self.grpc()
            .node_group_decrease_target_size(request)
            .await
            .map(drop)
    }

    pub async fn delete(&self, group: &str, instances: &[Instance]) -> Result<(), Status> {
        let request = patient(pb::NodeGroupDeleteNodesRequest {
            id: group.to_owned(),
            nodes: instances.iter().map(node).collect(),
        });
        self.grpc().node_group_delete_nodes(request).await.map(drop)
    }
}

/// An instance that has no Node is sent as a fake one, with the reason for its removal.
fn node(instance: &Instance) -> pb::ExternalGrpcNode {
    let reason = match instance.state {
        InstanceState::Failed => Some("create-error"),
        InstanceState::Creating => Some("unregistered"),
        _ => None,
    };
    let key = "k8s.io/cluster-autoscaler/fake-node-reason";
    let annotation = reason.map(|reason| (key.to_owned(), reason.to_owned()));
    pb::ExternalGrpcNode {
        provider_id: instance.id.clone(),
        annotations: annotation.into_iter().collect(),
        ..Default::default()
    }
}
