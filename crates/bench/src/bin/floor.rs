//! The floor: tonic on one thread, answering constants. It looks nothing up, and has no metrics.
//!
//! Usage: `bench-floor HOST:PORT INSTANCES`, where the last is the length of every group's list.

use anyhow::{Result, bail};
use scalewright_proto::externalgrpc::{
    cloud_provider_server::{CloudProvider, CloudProviderServer},
    instance_status::InstanceState,
    *,
};
use tonic::{Request, Response, Status, transport::Server};

struct Floor {
    group: NodeGroup,
    instances: Vec<Instance>,
}

/// `async_trait` does not look inside macros, so this one writes the whole `impl`.
macro_rules! answer {
    ($this:ident; $($method:ident($request:ty) -> $response:ident { $($field:ident: $value:expr)? })*) => {
        #[tonic::async_trait]
        impl CloudProvider for Floor {
            $(async fn $method(&$this, _: Request<$request>) -> Result<Response<$response>, Status> {
                #[allow(clippy::needless_update, reason = "only some answers have more fields")]
                Ok(Response::new($response { $($field: $value,)? ..Default::default() }))
            })*
        }
    };
}

answer! {
    self;
    refresh(RefreshRequest) -> RefreshResponse {}
    node_groups(NodeGroupsRequest) -> NodeGroupsResponse { node_groups: vec![self.group.clone()] }
    node_group_for_node(NodeGroupForNodeRequest) -> NodeGroupForNodeResponse {
        node_group: Some(self.group.clone())
    }
    node_group_target_size(NodeGroupTargetSizeRequest) -> NodeGroupTargetSizeResponse {
        target_size: 1
    }
    node_group_nodes(NodeGroupNodesRequest) -> NodeGroupNodesResponse {
        instances: self.instances.clone()
    }
    node_group_template_node_info(NodeGroupTemplateNodeInfoRequest) -> NodeGroupTemplateNodeInfoResponse {}
    node_group_get_options(NodeGroupAutoscalingOptionsRequest) -> NodeGroupAutoscalingOptionsResponse {}
    node_group_increase_size(NodeGroupIncreaseSizeRequest) -> NodeGroupIncreaseSizeResponse {}
    node_group_delete_nodes(NodeGroupDeleteNodesRequest) -> NodeGroupDeleteNodesResponse {}
    node_group_decrease_target_size(NodeGroupDecreaseTargetSizeRequest) -> NodeGroupDecreaseTargetSizeResponse {}
    pricing_node_price(PricingNodePriceRequest) -> PricingNodePriceResponse {}
    pricing_pod_price(PricingPodPriceRequest) -> PricingPodPriceResponse {}
    gpu_label(GpuLabelRequest) -> GpuLabelResponse {}
    get_available_gpu_types(GetAvailableGpuTypesRequest) -> GetAvailableGpuTypesResponse {}
    cleanup(CleanupRequest) -> CleanupResponse {}
}

// Calls come one at a time, so a second thread would only add wake-ups.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, address, instances] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: bench-floor HOST:PORT INSTANCES");
    };
    let instance = Instance {
        id: "cloudscale://00000000-0000-4000-8000-000000000000".to_owned(),
        status: Some(InstanceStatus {
            instance_state: InstanceState::InstanceRunning.into(),
            error_info: None,
        }),
    };
    let floor = Floor {
        group: NodeGroup {
            id: "group-0".to_owned(),
            max_size: 20_000,
            ..NodeGroup::default()
        },
        instances: vec![instance; instances.parse()?],
    };
    let served = Server::builder().serve(address.parse()?, CloudProviderServer::new(floor));
    Ok(served.await?)
}
