//! The 15 calls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use scalewright_proto::externalgrpc::cloud_provider_server::CloudProvider;
use scalewright_proto::externalgrpc::instance_status::InstanceState;
use scalewright_proto::externalgrpc::*;
use scalewright_proto::kubernetes::Pod;
use scalewright_proto::prost::Message;
use scalewright_proto::tonic::{self, Request, Response, Status};
use tokio::time::Instant;
use tracing::{info, warn};

use crate::cloud::Cloud;
use crate::config::{Config, Group};
use crate::snapshot::{Snapshot, State};
use crate::template::{GPU_LABEL, INSTANCE_TYPE_LABEL};
use crate::{price, template};

/// Marks the autoscaler's stand-in for an instance that has no Node.
const FAKE_NODE: &str = "k8s.io/cluster-autoscaler/fake-node-reason";
/// The autoscaler's error class for a stock-out. Any other failure is class 99.
const OUT_OF_RESOURCES: i32 = 1;

type Answer<T> = Result<Response<T>, Status>;

/// The `CloudProvider` service. Hand it to [`serve`](crate::serve), or call it directly.
pub struct Provider {
    config: Arc<Config>,
    cloud: Cloud,
    snapshot: Mutex<Snapshot>,
}

impl Provider {
    /// Makes a provider, and an empty cloud under it, from the text of a configuration file.
    ///
    /// # Errors
    ///
    /// Refuses an unknown key or a bad value, and says which.
    ///
    /// ```
    /// let typo = include_str!("../config.yaml").replace("memory: 4Gi", "memory: 4GB");
    /// let error = bare_provider::Provider::from_yaml(&typo).err().unwrap();
    /// assert!(error.to_string().contains("\"4GB\" is not a quantity"));
    /// ```
    pub fn from_yaml(text: &str) -> anyhow::Result<Self> {
        let config = Arc::new(Config::from_yaml(text)?);
        let cloud = Cloud::new(config.clone());
        let provider = Self {
            config,
            cloud,
            snapshot: Mutex::default(),
        };
        // The autoscaler reads before its first Refresh, and caches what it gets.
        provider.read_cloud();
        Ok(provider)
    }

    /// The cloud under this provider, for changing things behind its back.
    pub fn cloud(&self) -> Cloud {
        self.cloud.clone()
    }

    fn read_cloud(&self) {
        let asked = Instant::now();
        // List before locking, so that no other call waits for the list.
        let list = self.cloud.list();
        self.snapshot().merge(list, asked, self.config.list_lag);
    }

    fn snapshot(&self) -> MutexGuard<'_, Snapshot> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn group(&self, id: &str) -> Result<&Group, Status> {
        let unknown = || Status::not_found(format!("there is no node group {id:?}"));
        self.config.group(id).ok_or_else(unknown)
    }
}

#[tonic::async_trait]
impl CloudProvider for Provider {
    async fn refresh(&self, _: Request<RefreshRequest>) -> Answer<RefreshResponse> {
        self.read_cloud();
        Ok(Response::new(RefreshResponse::default()))
    }

    async fn node_groups(&self, _: Request<NodeGroupsRequest>) -> Answer<NodeGroupsResponse> {
        let node_groups = self.config.node_groups.iter().map(describe).collect();
        Ok(Response::new(NodeGroupsResponse {
            node_groups,
            ..Default::default()
        }))
    }

    // ANCHOR: for-node
    async fn node_group_for_node(
        &self,
        request: Request<NodeGroupForNodeRequest>,
    ) -> Answer<NodeGroupForNodeResponse> {
        let node = request.into_inner().node.ok_or_else(|| missing("node"))?;
        let snapshot = self.snapshot();
        let member = snapshot.get(&node.provider_id);
        let group = member.and_then(|member| self.config.group(&member.group));
        // A node that is not ours gets a group with an empty ID, never an error.
        let node_group = Some(group.map(describe).unwrap_or_default());
        Ok(Response::new(NodeGroupForNodeResponse {
            node_group,
            ..Default::default()
        }))
    }
    // ANCHOR_END: for-node

    async fn node_group_target_size(
        &self,
        request: Request<NodeGroupTargetSizeRequest>,
    ) -> Answer<NodeGroupTargetSizeResponse> {
        let group = self.group(&request.get_ref().id)?;
        let target_size = self.snapshot().target(&group.id);
        Ok(Response::new(NodeGroupTargetSizeResponse {
            target_size,
            ..Default::default()
        }))
    }

    // ANCHOR: instances
    async fn node_group_nodes(
        &self,
        request: Request<NodeGroupNodesRequest>,
    ) -> Answer<NodeGroupNodesResponse> {
        let group = self.group(&request.get_ref().id)?;
        let mut instances = Vec::new();
        for (id, state) in self.snapshot().members(&group.id) {
            let instance_state = match state {
                State::Running => InstanceState::InstanceRunning,
                // An error counts only on an instance that is creating.
                State::Booting | State::OutOfStock => InstanceState::InstanceCreating,
            };
            let error_info = (state == State::OutOfStock).then(|| InstanceErrorInfo {
                error_code: "OutOfStock".into(),
                error_message: format!("the cloud has no {} machine left", group.instance_type),
                instance_error_class: OUT_OF_RESOURCES,
                ..Default::default()
            });
            let status = InstanceStatus {
                instance_state: instance_state.into(),
                error_info,
                ..Default::default()
            };
            instances.push(Instance {
                id: id.clone(),
                status: Some(status),
                ..Default::default()
            });
        }
        Ok(Response::new(NodeGroupNodesResponse {
            instances,
            ..Default::default()
        }))
    }
    // ANCHOR_END: instances

    // ANCHOR: increase
    async fn node_group_increase_size(
        &self,
        request: Request<NodeGroupIncreaseSizeRequest>,
    ) -> Answer<NodeGroupIncreaseSizeResponse> {
        let NodeGroupIncreaseSizeRequest { id, delta, .. } = request.into_inner();
        let group = self.group(&id)?;
        if delta <= 0 {
            return Err(Status::invalid_argument(format!(
                "delta must be positive, not {delta}"
            )));
        }
        // One lock covers the check and the change, so two calls cannot both take the last place.
        let mut snapshot = self.snapshot();
        let (target, max) = (snapshot.target(&id), group.max_size);
        if target.saturating_add(delta) > max {
            let reason = format!("{id} has {target}, and {delta} more would pass maxSize {max}");
            return Err(Status::failed_precondition(reason));
        }

        let wanted = delta as usize;
        // This cloud accepts at once. Call a slow one from a worker, outside the lock.
        let made = self.cloud.create(&id, &group.instance_type, wanted);
        for _ in made.len()..wanted {
            let placeholder = format!("bare://placeholder/{:016x}", fastrand::u64(..));
            warn!(group = id, placeholder, "out of stock");
            snapshot.record(placeholder, &id, State::OutOfStock);
        }
        for machine in made {
            info!(group = id, machine, "created for an increase");
            snapshot.record(machine, &id, State::Booting);
        }
        Ok(Response::new(NodeGroupIncreaseSizeResponse::default()))
    }
    // ANCHOR_END: increase

    // ANCHOR: delete
    async fn node_group_delete_nodes(
        &self,
        request: Request<NodeGroupDeleteNodesRequest>,
    ) -> Answer<NodeGroupDeleteNodesResponse> {
        let NodeGroupDeleteNodesRequest { id, nodes, .. } = request.into_inner();
        let min = self.group(&id)?.min_size;
        let mut snapshot = self.snapshot();

        // Check the whole batch before touching any of it.
        let mut doomed = BTreeMap::new();
        let mut takes_working_node = false;
        for node in &nodes {
            let instance = node.provider_id.as_str();
            match snapshot.get(instance) {
                Some(member) if member.group == id => {
                    let registered = !node.annotations.contains_key(FAKE_NODE);
                    takes_working_node |= registered && member.state == State::Running;
                    doomed.insert(instance, member.state);
                }
                // A repeat succeeds, and does nothing.
                None if snapshot.was_deleted_from(&id, instance) => {}
                _ => return Err(Status::not_found(format!("{instance:?} is not in {id}"))),
            }
        }
        let left = snapshot.target(&id) - doomed.len() as i32;
        if takes_working_node && left < min {
            let reason = format!("{id} would be left with {left}, below minSize {min}");
            return Err(Status::failed_precondition(reason));
        }

        for (instance, state) in doomed {
            if state != State::OutOfStock {
                self.cloud.delete(instance);
            }
            snapshot.remove(instance);
            info!(group = id, instance, "deleted as asked");
        }
        Ok(Response::new(NodeGroupDeleteNodesResponse::default()))
    }
    // ANCHOR_END: delete

    async fn node_group_decrease_target_size(
        &self,
        request: Request<NodeGroupDecreaseTargetSizeRequest>,
    ) -> Answer<NodeGroupDecreaseTargetSizeResponse> {
        let NodeGroupDecreaseTargetSizeRequest { id, delta, .. } = request.into_inner();
        self.group(&id)?;
        if delta >= 0 {
            return Err(Status::invalid_argument(format!(
                "delta must be negative, not {delta}"
            )));
        }
        let wanted = delta.unsigned_abs() as usize;

        // Only placeholders can be taken back. A machine that is booting is still a machine.
        let mut snapshot = self.snapshot();
        let placeholders: Vec<String> = snapshot
            .members(&id)
            .filter(|(_, state)| *state == State::OutOfStock)
            .map(|(placeholder, _)| placeholder.clone())
            .collect();
        let Some(cancelled) = placeholders.get(..wanted) else {
            let have = placeholders.len();
            let reason = format!("cannot cancel {wanted}: {id} has {have} without a machine");
            return Err(Status::failed_precondition(reason));
        };
        for placeholder in cancelled {
            snapshot.remove(placeholder);
            info!(group = id, placeholder, "cancelled for a decrease");
        }
        Ok(Response::new(NodeGroupDecreaseTargetSizeResponse::default()))
    }

    // ANCHOR: template
    async fn node_group_template_node_info(
        &self,
        request: Request<NodeGroupTemplateNodeInfoRequest>,
    ) -> Answer<NodeGroupTemplateNodeInfoResponse> {
        let group = self.group(&request.get_ref().id)?;
        let node = template::node(group, self.config.type_of(group));
        Ok(Response::new(NodeGroupTemplateNodeInfoResponse {
            // Releases from 1.35 read only this field.
            node_bytes: node.encode_to_vec(),
            // Releases up to 1.34.1 read only this one.
            node_info: Some(node),
            ..Default::default()
        }))
    }
    // ANCHOR_END: template

    async fn node_group_get_options(
        &self,
        request: Request<NodeGroupAutoscalingOptionsRequest>,
    ) -> Answer<NodeGroupAutoscalingOptionsResponse> {
        self.group(&request.get_ref().id)?;
        // Absent means "use your own flags". Even an echo of the defaults would zero some timers.
        Ok(Response::new(NodeGroupAutoscalingOptionsResponse {
            node_group_autoscaling_options: None,
            ..Default::default()
        }))
    }

    async fn pricing_node_price(
        &self,
        request: Request<PricingNodePriceRequest>,
    ) -> Answer<PricingNodePriceResponse> {
        let request = request.into_inner();
        // The new field first, then the old one.
        let start = request.start_timestamp.map(|new| new.seconds);
        let end = request.end_timestamp.map(|new| new.seconds);
        let hours = price::hours(
            start.or(request.start_time.map(|old| old.seconds)),
            end.or(request.end_time.map(|old| old.seconds)),
        )?;

        // The node is a renamed template with no resources. Only its labels say what it is.
        let labels = request.node.ok_or_else(|| missing("node"))?.labels;
        let name = labels
            .get(INSTANCE_TYPE_LABEL)
            .ok_or_else(|| missing(INSTANCE_TYPE_LABEL))?;
        let Some(instance_type) = self.config.instance_types.get(name) else {
            return Err(Status::not_found(format!(
                "there is no instance type {name:?}"
            )));
        };
        let price = instance_type.price_per_hour * hours;
        Ok(Response::new(PricingNodePriceResponse {
            price,
            ..Default::default()
        }))
    }

    async fn pricing_pod_price(
        &self,
        request: Request<PricingPodPriceRequest>,
    ) -> Answer<PricingPodPriceResponse> {
        let request = request.into_inner();
        let start = request.start_timestamp.map(|new| new.seconds);
        let end = request.end_timestamp.map(|new| new.seconds);
        let hours = price::hours(
            start.or(request.start_time.map(|old| old.seconds)),
            end.or(request.end_time.map(|old| old.seconds)),
        )?;

        let pod = match request.pod_bytes.as_slice() {
            [] => request.pod.ok_or_else(|| missing("pod"))?,
            bytes => Pod::decode(bytes)
                .map_err(|error| Status::invalid_argument(format!("pod_bytes: {error}")))?,
        };
        let price = price::pod_per_hour(&pod.spec.unwrap_or_default())? * hours;
        Ok(Response::new(PricingPodPriceResponse {
            price,
            ..Default::default()
        }))
    }

    async fn gpu_label(&self, _: Request<GpuLabelRequest>) -> Answer<GpuLabelResponse> {
        let any_gpu = self.config.gpu_types().next().is_some();
        let label = if any_gpu { GPU_LABEL } else { "" }.to_owned();
        Ok(Response::new(GpuLabelResponse {
            label,
            ..Default::default()
        }))
    }

    async fn get_available_gpu_types(
        &self,
        _: Request<GetAvailableGpuTypesRequest>,
    ) -> Answer<GetAvailableGpuTypesResponse> {
        // The autoscaler reads only the keys.
        let entry = |name: &String| (name.clone(), Default::default());
        let gpu_types = self.config.gpu_types().map(entry).collect();
        Ok(Response::new(GetAvailableGpuTypesResponse {
            gpu_types,
            ..Default::default()
        }))
    }

    async fn cleanup(&self, _: Request<CleanupRequest>) -> Answer<CleanupResponse> {
        // One autoscaler is stopping. The next needs this server, and the machines.
        Ok(Response::new(CleanupResponse::default()))
    }
}

/// NodeGroups and NodeGroupForNode share this, because the autoscaler reads bounds from both.
fn describe(group: &Group) -> NodeGroup {
    NodeGroup {
        id: group.id.clone(),
        min_size: group.min_size,
        max_size: group.max_size,
        debug: format!("{} in {}", group.instance_type, group.zone),
        ..Default::default()
    }
}

fn missing(what: &str) -> Status {
    Status::invalid_argument(format!("the request has no {what}"))
}
