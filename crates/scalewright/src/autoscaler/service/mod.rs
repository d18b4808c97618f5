//! The fifteen calls of `externalgrpc`: wire formats and request checks, over any backend.

mod instances;
mod options;
mod pricing;
mod template;

use std::{sync::Arc, time::Duration};

use scalewright_proto::externalgrpc::{
    self as pb,
    cloud_provider_server::{CloudProvider, CloudProviderServer},
};
use tonic::{Request, Response, Status};
use tracing::{info, warn};

use super::{Group, NodeToDelete, Reason, Refresher};
use crate::{Error, ErrorKind, Result};

/// Cluster Autoscaler's own default, for a client that states no deadline.
const DEFAULT_DEADLINE: Duration = Duration::from_secs(5);
/// A delete of a whole group carries every Node's labels and annotations.
const LARGEST_REQUEST: usize = 32 << 20;
/// Marks the autoscaler's stand-in for an instance that has no Node.
pub(crate) const FAKE_NODE_REASON: &str = "k8s.io/cluster-autoscaler/fake-node-reason";
const TEMPLATE_NODE_PREFIX: &str = "template-node-for-";

type Reply<T> = Result<Response<T>, Status>;

pub(crate) struct Service(Arc<Refresher>);

impl Service {
    pub fn server(refresher: Arc<Refresher>) -> CloudProviderServer<Self> {
        CloudProviderServer::new(Self(refresher)).max_decoding_message_size(LARGEST_REQUEST)
    }

    fn group(&self, id: &str) -> Result<Arc<Group>, Status> {
        self.0
            .groups()
            .and_then(|groups| groups.get(id))
            .map_err(Error::into_status)
    }

    fn groups(&self) -> Result<Arc<crate::autoscaler::Groups>, Status> {
        self.0.groups().map_err(Error::into_status)
    }

    fn identify(&self, node: &pb::ExternalGrpcNode) -> String {
        self.0
            .backend
            .identify(&node.provider_id, &node.annotations)
    }

    fn group_of(&self, node: Option<&pb::ExternalGrpcNode>) -> Result<Option<Arc<Group>>, Status> {
        let groups = self.groups()?;
        let id = node.and_then(|node| self.0.backend.group_of(&self.identify(node)));
        Ok(id.and_then(|id| groups.by_id.get(&id).cloned()))
    }
}

#[tonic::async_trait]
impl CloudProvider for Service {
    async fn refresh(&self, _: Request<pb::RefreshRequest>) -> Reply<pb::RefreshResponse> {
        self.0.refresh().await.map_err(Error::into_status)?;
        Ok(Response::new(pb::RefreshResponse {}))
    }

    async fn node_groups(
        &self,
        _: Request<pb::NodeGroupsRequest>,
    ) -> Reply<pb::NodeGroupsResponse> {
        let node_groups = self
            .groups()?
            .by_id
            .values()
            .map(|group| describe(group))
            .collect();
        let mut response = Response::new(pb::NodeGroupsResponse { node_groups });
        // For `scalewright doctor`, which sends no Refresh. The autoscaler ignores headers.
        if let Some((age, staleness)) = self.0.freshness() {
            let headers = response.metadata_mut();
            headers.insert("scalewright-list-age", age.as_secs().into());
            if let Some(cause) = staleness {
                let cause = tonic::metadata::BinaryMetadataValue::from_bytes(cause.as_bytes());
                headers.insert_bin("scalewright-stale-bin", cause);
            }
        }
        Ok(response)
    }

    async fn node_group_for_node(
        &self,
        request: Request<pb::NodeGroupForNodeRequest>,
    ) -> Reply<pb::NodeGroupForNodeResponse> {
        let node = request.get_ref().node.as_ref();
        let group = self.group_of(node)?;
        if let Some(node) = node.filter(|node| is_real(node)) {
            (self.0).note_node(&node.name, &node.provider_id, group.as_deref());
        }
        let node_group = group.as_deref().map(describe);
        Ok(Response::new(pb::NodeGroupForNodeResponse { node_group }))
    }

    async fn node_group_target_size(
        &self,
        request: Request<pb::NodeGroupTargetSizeRequest>,
    ) -> Reply<pb::NodeGroupTargetSizeResponse> {
        let group = self.group(&request.get_ref().id)?;
        let target_size = on_the_wire(self.0.backend.target(&group.id));
        Ok(Response::new(pb::NodeGroupTargetSizeResponse {
            target_size,
        }))
    }

    async fn node_group_nodes(
        &self,
        request: Request<pb::NodeGroupNodesRequest>,
    ) -> Reply<pb::NodeGroupNodesResponse> {
        let group = self.group(&request.get_ref().id)?;
        let instances = instances::encode(self.0.backend.instances(&group.id));
        Ok(Response::new(pb::NodeGroupNodesResponse { instances }))
    }

    async fn node_group_template_node_info(
        &self,
        request: Request<pb::NodeGroupTemplateNodeInfoRequest>,
    ) -> Reply<pb::NodeGroupTemplateNodeInfoResponse> {
        let group = self.group(&request.get_ref().id)?;
        let Some(template) = &group.template else {
            return Err(Status::unimplemented(format!(
                "group {} has no known instance type",
                group.id
            )));
        };
        Ok(Response::new(template::encode(&group.id, &template.shape)))
    }

    async fn node_group_get_options(
        &self,
        request: Request<pb::NodeGroupAutoscalingOptionsRequest>,
    ) -> Reply<pb::NodeGroupAutoscalingOptionsResponse> {
        let pb::NodeGroupAutoscalingOptionsRequest { id, defaults } = request.into_inner();
        let group = self.group(&id)?;
        let node_group_autoscaling_options =
            defaults.and_then(|defaults| options::apply(&group.options, &defaults));
        Ok(Response::new(pb::NodeGroupAutoscalingOptionsResponse {
            node_group_autoscaling_options,
        }))
    }

    async fn node_group_increase_size(
        &self,
        request: Request<pb::NodeGroupIncreaseSizeRequest>,
    ) -> Reply<pb::NodeGroupIncreaseSizeResponse> {
        let pb::NodeGroupIncreaseSizeRequest { id, delta } = request.get_ref();
        let group = self.group(id)?;
        let result = match *delta {
            1.. => {
                self.0
                    .increase(&group, delta.unsigned_abs(), patience(&request))
                    .await
            }
            _ => Err(Error::new(
                ErrorKind::Invalid,
                format!("an increase must be positive, not {delta}"),
            )),
        };
        answer(
            result,
            "an increase",
            &group,
            pb::NodeGroupIncreaseSizeResponse {},
        )
    }

    async fn node_group_delete_nodes(
        &self,
        request: Request<pb::NodeGroupDeleteNodesRequest>,
    ) -> Reply<pb::NodeGroupDeleteNodesResponse> {
        let patience = patience(&request);
        let pb::NodeGroupDeleteNodesRequest { id, nodes } = request.into_inner();
        let group = self.group(&id)?;
        let nodes: Vec<_> = nodes
            .into_iter()
            .map(|node| to_delete(self.identify(&node), node))
            .collect();
        let result = self.0.delete(&group, &nodes, patience).await;
        answer(
            result,
            "a delete",
            &group,
            pb::NodeGroupDeleteNodesResponse {},
        )
    }

    async fn node_group_decrease_target_size(
        &self,
        request: Request<pb::NodeGroupDecreaseTargetSizeRequest>,
    ) -> Reply<pb::NodeGroupDecreaseTargetSizeResponse> {
        let pb::NodeGroupDecreaseTargetSizeRequest { id, delta } = request.get_ref();
        let group = self.group(id)?;
        let result = match *delta {
            ..0 => {
                self.0
                    .decrease(&group, delta.unsigned_abs(), patience(&request))
                    .await
            }
            _ => Err(Error::new(
                ErrorKind::Invalid,
                format!("a decrease must be negative, not {delta}"),
            )),
        };
        answer(
            result,
            "a decrease",
            &group,
            pb::NodeGroupDecreaseTargetSizeResponse {},
        )
    }

    async fn pricing_node_price(
        &self,
        request: Request<pb::PricingNodePriceRequest>,
    ) -> Reply<pb::PricingNodePriceResponse> {
        let group = self.group_of(request.get_ref().node.as_ref())?;
        let price = pricing::node_price(&*self.groups()?, group.as_deref(), request.get_ref())?;
        Ok(Response::new(pb::PricingNodePriceResponse { price }))
    }

    async fn pricing_pod_price(
        &self,
        request: Request<pb::PricingPodPriceRequest>,
    ) -> Reply<pb::PricingPodPriceResponse> {
        let price = pricing::pod_price(&*self.groups()?, request.into_inner())?;
        Ok(Response::new(pb::PricingPodPriceResponse { price }))
    }

    async fn gpu_label(&self, _: Request<pb::GpuLabelRequest>) -> Reply<pb::GpuLabelResponse> {
        Ok(Response::new(pb::GpuLabelResponse {
            label: self.groups()?.gpu_label.clone(),
        }))
    }

    async fn get_available_gpu_types(
        &self,
        _: Request<pb::GetAvailableGpuTypesRequest>,
    ) -> Reply<pb::GetAvailableGpuTypesResponse> {
        let groups = self.groups()?;
        let models = groups
            .templates()
            .filter_map(|template| template.shape.labels.get(&groups.gpu_label));
        let gpu_types = models
            .map(|model| (model.clone(), prost_types::Any::default()))
            .collect();
        Ok(Response::new(pb::GetAvailableGpuTypesResponse {
            gpu_types,
        }))
    }

    async fn cleanup(&self, _: Request<pb::CleanupRequest>) -> Reply<pb::CleanupResponse> {
        info!("an autoscaler is stopping; waiting for the next");
        Ok(Response::new(pb::CleanupResponse {}))
    }
}

fn describe(group: &Group) -> pb::NodeGroup {
    pb::NodeGroup {
        id: group.id.clone(),
        min_size: on_the_wire(group.min_size),
        max_size: on_the_wire(group.max_size),
        debug: group.to_string(),
    }
}

fn on_the_wire(size: u32) -> i32 {
    size.try_into().unwrap_or(i32::MAX)
}

/// The autoscaler also asks about Nodes that it has made up, for instances and from templates.
fn is_real(node: &pb::ExternalGrpcNode) -> bool {
    !node.annotations.contains_key(FAKE_NODE_REASON)
        && ![node.provider_id.as_str(), ""].contains(&node.name.as_str())
        && !node.name.starts_with(TEMPLATE_NODE_PREFIX)
}

fn to_delete(id: String, node: pb::ExternalGrpcNode) -> NodeToDelete {
    let reason = match node.annotations.get(FAKE_NODE_REASON).map(String::as_str) {
        None => Reason::ScaleDown,
        Some("unregistered") => Reason::Unregistered,
        Some("create-error") => Reason::CreateError,
        Some(_) => Reason::WholeGroup,
    };
    NodeToDelete {
        id,
        node_name: node.name,
        reason,
    }
}

fn answer<T>(result: Result<()>, what: &str, group: &Group, response: T) -> Reply<T> {
    result.map(|()| Response::new(response)).map_err(|error| {
        warn!(group = %group.id, "refused {what}: {error}");
        error.into_status()
    })
}

/// Half the call's deadline: long enough to hear a refusal, and still answer in time.
fn patience<T>(request: &Request<T>) -> Duration {
    let header = request
        .metadata()
        .get("grpc-timeout")
        .and_then(|value| value.to_str().ok());
    header.and_then(parse_timeout).unwrap_or(DEFAULT_DEADLINE) / 2
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let (amount, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    // Nothing here needs longer, and an hour can always be added to the clock.
    Some(
        unit.checked_mul(amount.parse().ok()?)?
            .min(Duration::from_secs(3600)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deadlines_are_read_in_every_unit_and_garbage_is_not() {
        assert_eq!(
            parse_timeout("4999912u"),
            Some(Duration::from_micros(4_999_912))
        );
        assert_eq!(parse_timeout("30S"), Some(Duration::from_secs(30)));
        assert_eq!(parse_timeout("99999999H"), Some(Duration::from_secs(3600)));
        for garbage in ["", "S", "5", "-1S", "5é", "5s"] {
            assert_eq!(parse_timeout(garbage), None, "{garbage}");
        }
    }
}
