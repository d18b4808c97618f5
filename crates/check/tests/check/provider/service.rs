//! The fifteen calls.

use std::{future::pending, time::Duration};

use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use tokio::time::sleep;
use tonic::{Request, Response, Status};

use super::{GROUPS, Provider, Quirk::*, describing::GPU_LABEL};

type Answer<T> = Result<Response<T>, Status>;

pub const SHOUT: &str = "\x1b[2J\x07\0</failure>]]> & \"more\"\u{202e}\u{ffff}\nPASS";

impl Provider {
    fn record(&self, call: &'static str) -> usize {
        let mut cloud = self.cloud();
        cloud.calls.push(call);
        if self.has(LiveAutoscaler) {
            self.play_autoscaler(&mut cloud);
        }
        cloud.calls.len()
    }

    fn enter(&self, call: &'static str, group: &str) -> Result<(), Status> {
        self.record(call);
        fail_if(
            !GROUPS.contains(&group) && !self.has(ZeroForUnknown),
            Status::not_found("no such group"),
        )
    }

    fn price(&self, call: &'static str) -> Result<f64, Status> {
        self.record(call);
        fail_if(self.has(NoOptionalCalls), Status::unimplemented(""))?;
        Ok(if self.has(NanPrice) { f64::NAN } else { 0.5 })
    }
}

fn fail_if(condition: bool, status: Status) -> Result<(), Status> {
    if condition { Err(status) } else { Ok(()) }
}

#[tonic::async_trait]
impl CloudProvider for Provider {
    async fn refresh(&self, _: Request<RefreshRequest>) -> Answer<RefreshResponse> {
        self.record("Refresh");
        let mut cloud = self.cloud();
        fail_if(
            self.has(ThrottlesRefresh) && cloud.refreshes > 0,
            Status::resource_exhausted("too soon"),
        )?;
        self.pass_time(&mut cloud);
        Ok(Response::new(RefreshResponse {}))
    }

    async fn node_groups(&self, _: Request<NodeGroupsRequest>) -> Answer<NodeGroupsResponse> {
        let calls = self.record("NodeGroups") as i32;
        fail_if(
            self.has(DeniesClient),
            Status::permission_denied("use client.crt"),
        )?;
        let mut node_groups = GROUPS.map(|id| self.group(id)).to_vec();
        if self.has(BoundsDrift) {
            node_groups[1].max_size += calls;
        }
        if self.has(EmptyUntilRefresh) && self.cloud().refreshes == 0 {
            node_groups.clear();
        }
        Ok(Response::new(NodeGroupsResponse { node_groups }))
    }

    async fn node_group_for_node(
        &self,
        request: Request<NodeGroupForNodeRequest>,
    ) -> Answer<NodeGroupForNodeResponse> {
        self.record("NodeGroupForNode");
        fail_if(self.has(NoForNode), Status::unimplemented(""))?;
        let node = request.into_inner().node.unwrap_or_default();
        if self.has(DropsForeignNodeCalls) && node.name.ends_with("malformed") {
            // A panic, without its message.
            std::panic::resume_unwind(Box::new(()));
        }
        let mut cloud = self.cloud();
        if node.annotations.is_empty() {
            cloud.joined.push(node.provider_id.clone());
        }
        let machine = cloud
            .machines
            .iter()
            .find(|machine| self.id(machine) == node.provider_id);
        fail_if(
            machine.is_none() && self.has(FailsOnForeignNodes),
            Status::not_found("unknown node"),
        )?;
        let machine =
            machine.filter(|_| !(self.has(NeedsLabelsToResolve) && node.labels.is_empty()));
        let describe = |id| NodeGroup {
            min_size: self.group(id).min_size + i32::from(self.has(OtherBounds)),
            ..self.group(id)
        };
        Ok(Response::new(NodeGroupForNodeResponse {
            node_group: machine.map(|machine| describe(&machine.group)),
        }))
    }

    async fn node_group_target_size(
        &self,
        request: Request<NodeGroupTargetSizeRequest>,
    ) -> Answer<NodeGroupTargetSizeResponse> {
        let id = &request.get_ref().id;
        self.enter("NodeGroupTargetSize", id)?;
        if self.has(AsksCloudForTarget) {
            sleep(Duration::from_millis(300)).await;
        }
        let target_size =
            self.target(&self.cloud(), id) - i32::from(self.has(NegativeTarget) && id == "batch");
        Ok(Response::new(NodeGroupTargetSizeResponse { target_size }))
    }

    async fn node_group_nodes(
        &self,
        request: Request<NodeGroupNodesRequest>,
    ) -> Answer<NodeGroupNodesResponse> {
        let id = &request.get_ref().id;
        self.enter("NodeGroupNodes", id)?;
        fail_if(
            self.has(NodesFail) && id == "batch",
            Status::internal("cloud error"),
        )?;
        fail_if(self.has(Shouts), Status::internal(SHOUT))?;
        let mut machines = self
            .cloud()
            .members(if self.has(SharedIds) { "web" } else { id });
        machines.retain(|machine| {
            !(self.has(HidesMachines)
                || (self.has(NoPlaceholders) && (machine.sold_out || machine.boots_in > 1)))
        });
        let mut instances: Vec<_> = machines
            .iter()
            .map(|machine| self.instance(machine))
            .collect();
        for (machine, _) in self
            .cloud()
            .departing
            .iter()
            .filter(|(machine, _)| machine.group == *id)
        {
            instances.push(Instance {
                id: self.id(machine),
                status: Some(InstanceStatus {
                    instance_state: instance_status::InstanceState::InstanceDeleting.into(),
                    error_info: None,
                }),
            });
        }
        Ok(Response::new(NodeGroupNodesResponse { instances }))
    }

    async fn node_group_template_node_info(
        &self,
        request: Request<NodeGroupTemplateNodeInfoRequest>,
    ) -> Answer<NodeGroupTemplateNodeInfoResponse> {
        let id = &request.get_ref().id;
        self.enter("NodeGroupTemplateNodeInfo", id)?;
        fail_if(
            self.has(NoTemplate) || (self.has(NoOptionalCalls) && id == "batch"),
            Status::unimplemented(""),
        )?;
        Ok(Response::new(self.template()))
    }

    async fn node_group_get_options(
        &self,
        request: Request<NodeGroupAutoscalingOptionsRequest>,
    ) -> Answer<NodeGroupAutoscalingOptionsResponse> {
        self.enter("NodeGroupGetOptions", &request.get_ref().id)?;
        fail_if(self.has(NoOptionalCalls), Status::unimplemented(""))?;
        let node_group_autoscaling_options = request
            .into_inner()
            .defaults
            .and_then(|defaults| self.options(defaults));
        Ok(Response::new(NodeGroupAutoscalingOptionsResponse {
            node_group_autoscaling_options,
        }))
    }

    async fn node_group_increase_size(
        &self,
        request: Request<NodeGroupIncreaseSizeRequest>,
    ) -> Answer<NodeGroupIncreaseSizeResponse> {
        let NodeGroupIncreaseSizeRequest { id, delta } = request.get_ref();
        self.enter("NodeGroupIncreaseSize", id)?;
        self.increase(id, *delta)?;
        if self.has(WaitsForBoot) {
            pending().await
        }
        Ok(Response::new(NodeGroupIncreaseSizeResponse {}))
    }

    async fn node_group_delete_nodes(
        &self,
        request: Request<NodeGroupDeleteNodesRequest>,
    ) -> Answer<NodeGroupDeleteNodesResponse> {
        let NodeGroupDeleteNodesRequest { id, nodes } = request.get_ref();
        self.enter("NodeGroupDeleteNodes", id)?;
        fail_if(self.has(CannotDelete), Status::unimplemented(""))?;
        let size = self.cloud().machines.len();
        if self.has(LosesUpdates) {
            sleep(Duration::from_millis(400)).await;
        }
        let overlaps = size != self.cloud().machines.len();
        self.delete(id, nodes, overlaps)?;
        Ok(Response::new(NodeGroupDeleteNodesResponse {}))
    }

    async fn node_group_decrease_target_size(
        &self,
        request: Request<NodeGroupDecreaseTargetSizeRequest>,
    ) -> Answer<NodeGroupDecreaseTargetSizeResponse> {
        let NodeGroupDecreaseTargetSizeRequest { id, delta } = request.get_ref();
        self.enter("NodeGroupDecreaseTargetSize", id)?;
        self.decrease(id, *delta)?;
        Ok(Response::new(NodeGroupDecreaseTargetSizeResponse {}))
    }

    async fn pricing_node_price(
        &self,
        _: Request<PricingNodePriceRequest>,
    ) -> Answer<PricingNodePriceResponse> {
        Ok(Response::new(PricingNodePriceResponse {
            price: self.price("PricingNodePrice")?,
        }))
    }

    async fn pricing_pod_price(
        &self,
        _: Request<PricingPodPriceRequest>,
    ) -> Answer<PricingPodPriceResponse> {
        Ok(Response::new(PricingPodPriceResponse {
            price: self.price("PricingPodPrice")?,
        }))
    }

    async fn gpu_label(&self, _: Request<GpuLabelRequest>) -> Answer<GpuLabelResponse> {
        self.record("GPULabel");
        fail_if(self.has(GpuFails), Status::unimplemented(""))?;
        if self.has(HangsOnGpuLabel) {
            pending().await
        }
        let label = if self.has(HugeAnswer) {
            "x".repeat(5 << 20)
        } else {
            GPU_LABEL.to_owned()
        };
        Ok(Response::new(GpuLabelResponse { label }))
    }

    async fn get_available_gpu_types(
        &self,
        _: Request<GetAvailableGpuTypesRequest>,
    ) -> Answer<GetAvailableGpuTypesResponse> {
        self.record("GetAvailableGPUTypes");
        Ok(Response::new(GetAvailableGpuTypesResponse::default()))
    }

    async fn cleanup(&self, _: Request<CleanupRequest>) -> Answer<CleanupResponse> {
        self.record("Cleanup");
        if self.has(CleanupDeletes) {
            self.cloud().machines.clear();
        }
        Ok(Response::new(CleanupResponse {}))
    }
}
