//! Cluster Autoscaler's calls, for the tests that play it.

use std::{fmt::Display, time::Duration};

use scalewright_proto::externalgrpc::{
    self as pb, cloud_provider_client::CloudProviderClient, instance_status::InstanceState,
};
use tokio::time::sleep;
use tonic::{Status, transport::Channel};

use crate::eventually;

/// One connection to a provider, which is made at the first call.
#[derive(Clone)]
pub struct Caller(pub Channel);

impl Caller {
    /// Without TLS.
    pub fn to(address: impl Display) -> Self {
        let endpoint = Channel::from_shared(format!("http://{address}"));
        Self(endpoint.unwrap().connect_lazy())
    }

    pub fn grpc(&self) -> CloudProviderClient<Channel> {
        CloudProviderClient::new(self.0.clone())
    }

    pub async fn refresh(&self) {
        self.grpc().refresh(pb::RefreshRequest {}).await.unwrap();
    }

    /// Refreshes until the test ends. Machines are seen to boot only at a Refresh.
    pub fn keep_refreshing(self) -> Self {
        let mut client = self.grpc();
        tokio::spawn(async move {
            loop {
                client.refresh(pb::RefreshRequest {}).await.ok();
                sleep(Duration::from_millis(200)).await;
            }
        });
        self
    }

    pub async fn increase(&self, group: &str, delta: i32) -> Result<(), Status> {
        let id = group.to_owned();
        let request = pb::NodeGroupIncreaseSizeRequest { id, delta };
        self.grpc().node_group_increase_size(request).await?;
        Ok(())
    }

    pub async fn delete(&self, group: &str, ids: &[String]) -> Result<(), Status> {
        let node = |id: &String| pb::ExternalGrpcNode {
            provider_id: id.clone(),
            ..Default::default()
        };
        let request = pb::NodeGroupDeleteNodesRequest {
            id: group.to_owned(),
            nodes: ids.iter().map(node).collect(),
        };
        self.grpc().node_group_delete_nodes(request).await?;
        Ok(())
    }

    pub async fn delete_all(&self, group: &str) {
        let all = ids(self.instances(group).await);
        self.delete(group, &all).await.unwrap();
    }

    /// Refreshes until the group has exactly this many instances, all running.
    pub async fn until_running(&self, group: &str, count: usize) -> Vec<String> {
        let runs = |instance: &pb::Instance| {
            let state = instance.status.as_ref().map(|it| it.instance_state());
            state == Some(InstanceState::InstanceRunning)
        };
        eventually(&format!("{count} machines in {group}"), async || {
            self.refresh().await;
            let instances = self.instances(group).await;
            (instances.len() == count && instances.iter().all(runs)).then(|| ids(instances))
        })
        .await
    }

    async fn instances(&self, group: &str) -> Vec<pb::Instance> {
        let request = pb::NodeGroupNodesRequest { id: group.into() };
        let answer = self.grpc().node_group_nodes(request).await;
        answer.unwrap().into_inner().instances
    }
}

fn ids(instances: Vec<pb::Instance>) -> Vec<String> {
    instances.into_iter().map(|it| it.id).collect()
}
