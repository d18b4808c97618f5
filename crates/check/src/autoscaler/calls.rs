//! The calls that only read, and Refresh. The ones that change a cloud are in `mutate`, where
//! nothing else can reach them.

use prost::Message;
use scalewright_client::template::RawTemplate;
use scalewright_proto::externalgrpc::{self as pb, cloud_provider_server::SERVICE_NAME};

use super::nodes;
use crate::rpc::{Client, Failure, Method, Service};

pub const SERVICE: Service = Service {
    name: SERVICE_NAME,
    largest_answer: 4 << 20,
};

type Answer<T> = Result<T, Failure>;

impl Client {
    pub async fn refresh(&self) -> Answer<()> {
        self.call("Refresh", "", ()).await
    }

    pub async fn groups(&self) -> Answer<Vec<pb::NodeGroup>> {
        let answer: pb::NodeGroupsResponse = self.call("NodeGroups", "", ()).await?;
        Ok(answer.node_groups)
    }

    /// The node's group, or `None` for a node that is not managed.
    pub async fn group_of(&self, node: &pb::ExternalGrpcNode) -> Answer<Option<pb::NodeGroup>> {
        let request = pb::NodeGroupForNodeRequest {
            node: Some(node.clone()),
        };
        let answer: pb::NodeGroupForNodeResponse = self
            .call("NodeGroupForNode", &nodes::describe(node), request)
            .await?;
        Ok(answer.node_group.filter(|group| !group.id.is_empty()))
    }

    pub async fn target(&self, group: &str) -> Answer<i32> {
        let answer: pb::NodeGroupTargetSizeResponse =
            self.about("NodeGroupTargetSize", group).await?;
        Ok(answer.target_size)
    }

    pub async fn instances(&self, group: &str) -> Answer<Vec<pb::Instance>> {
        let answer: pb::NodeGroupNodesResponse = self.about("NodeGroupNodes", group).await?;
        Ok(answer.instances)
    }

    pub async fn template(&self, group: &str) -> Answer<RawTemplate> {
        self.about("NodeGroupTemplateNodeInfo", group).await
    }

    pub async fn options(
        &self,
        group: &str,
        defaults: pb::NodeGroupAutoscalingOptions,
    ) -> Answer<Option<pb::NodeGroupAutoscalingOptions>> {
        let request = pb::NodeGroupAutoscalingOptionsRequest {
            id: group.to_owned(),
            defaults: Some(defaults),
        };
        let answer: pb::NodeGroupAutoscalingOptionsResponse = self
            .call("NodeGroupGetOptions", &format!("{group:?}"), request)
            .await?;
        Ok(answer.node_group_autoscaling_options)
    }

    pub async fn gpu_label(&self) -> Answer<String> {
        let answer: pb::GpuLabelResponse = self.call("GPULabel", "", ()).await?;
        Ok(answer.label)
    }

    pub async fn gpu_types(&self) -> Answer<Vec<String>> {
        let answer: pb::GetAvailableGpuTypesResponse =
            self.call("GetAvailableGPUTypes", "", ()).await?;
        Ok(answer.gpu_types.into_keys().collect())
    }

    /// Calls a method whose request is a group's ID in field 1, and nothing else.
    pub async fn about<T: Message + Default>(&self, method: Method, group: &str) -> Answer<T> {
        let request = pb::NodeGroupNodesRequest {
            id: group.to_owned(),
        };
        self.call(method, &format!("{group:?}"), request).await
    }
}
