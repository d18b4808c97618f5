//! A caller like Cluster Autoscaler, but hasty: its calls overlap, and it acts on old lists.

use std::cell::RefCell;

use fastrand::Rng;
use scalewright_proto::externalgrpc::{
    self as pb, cloud_provider_client::CloudProviderClient, instance_status::InstanceState,
};
use tonic::transport::Channel;

use super::{
    Owner,
    fault::Fault,
    kubelets::node_name,
    line::{Line, pick},
    stage::MOST_PER_GROUP,
};

const PLACEHOLDER: &str = "scalewright://pending/";
const STAND_IN_REASON: &str = "k8s.io/cluster-autoscaler/fake-node-reason";

/// What the caller last heard of one group.
pub struct Group {
    id: &'static str,
    heard: RefCell<Heard>,
}

#[derive(Default)]
struct Heard {
    target: i32,
    instances: Vec<pb::Instance>,
    /// An earlier list, as in the autoscaler's cache.
    cached: Vec<pb::Instance>,
}

fn client(line: &Line) -> CloudProviderClient<Channel> {
    CloudProviderClient::new(line.channel.clone())
}

pub async fn refresh(line: &Line) -> bool {
    let send = async |request| client(line).refresh(request).await;
    let answer = line.call("Refresh", pb::RefreshRequest {}, send, |_| None);
    answer.await.is_some()
}

pub async fn groups(line: &Line) {
    let send = async |request| client(line).node_groups(request).await;
    line.call("NodeGroups", pb::NodeGroupsRequest {}, send, |_| None)
        .await;
}

impl Group {
    pub fn new(id: &'static str) -> Self {
        let heard = RefCell::default();
        Self { id, heard }
    }

    pub async fn target(&self, line: &Line) -> Option<i32> {
        let request = pb::NodeGroupTargetSizeRequest { id: self.id.into() };
        let send = async |request| client(line).node_group_target_size(request).await;
        let answer = line.call("NodeGroupTargetSize", request, send, |_| None);
        let target = answer.await?.target_size;
        self.heard.borrow_mut().target = target;
        Some(target)
    }

    pub async fn nodes(&self, line: &Line) -> Option<Vec<pb::Instance>> {
        let request = pb::NodeGroupNodesRequest { id: self.id.into() };
        let send = async |request| client(line).node_group_nodes(request).await;
        let answer = line.call("NodeGroupNodes", request, send, |_| None);
        let instances = answer.await?.instances;
        for instance in instances.iter().filter(|it| is_running(it)) {
            line.note(|record, now| record.saw_running(&instance.id, now));
        }
        self.heard.borrow_mut().instances.clone_from(&instances);
        Some(instances)
    }

    pub async fn group_for_node(&self, line: &Line, rng: &mut Rng) {
        let id = self.some_id(rng);
        let id = id.or_else(|| pick(rng, &line.shared.foreign).cloned());
        let node = id.map(|id| node(&id, None));
        let request = pb::NodeGroupForNodeRequest { node };
        let send = async |request| client(line).node_group_for_node(request).await;
        line.call("NodeGroupForNode", request, send, |_| None).await;
    }

    pub fn some_id(&self, rng: &mut Rng) -> Option<String> {
        let heard = self.heard.borrow();
        let ids = heard.instances.iter().map(|instance| &instance.id);
        pick(rng, ids.filter(|id| !id.starts_with(PLACEHOLDER))).cloned()
    }

    /// A full group is made smaller instead.
    pub async fn increase(&self, line: &Line, rng: &mut Rng) {
        let delta = (rng.i32(1..=3)).min(MOST_PER_GROUP - self.heard.borrow().target);
        let Ok(count @ 1..) = usize::try_from(delta) else {
            return self.delete_some(line, rng).await;
        };
        self.heard.borrow_mut().target += delta;
        line.note(|record, _| record.increased(self.id, count));
        self.send_increase(line, delta).await;
    }

    /// Asks for one more than fits, by the last target that it heard. That may be out of date.
    pub async fn increase_too_far(&self, line: &Line) {
        let delta = (MOST_PER_GROUP + 1 - self.heard.borrow().target).max(1);
        line.note(|record, _| record.increased(self.id, delta.unsigned_abs() as usize));
        let line = line.provoking(Fault::PastTheMaximum);
        self.send_increase(&line, delta).await;
    }

    async fn send_increase(&self, line: &Line, delta: i32) {
        let id = self.id.into();
        let request = pb::NodeGroupIncreaseSizeRequest { id, delta };
        let send = async |request| client(line).node_group_increase_size(request).await;
        line.call("NodeGroupIncreaseSize", request, send, |_| None)
            .await;
    }

    /// It asks even when every instance has a machine, which the provider must refuse.
    pub async fn decrease(&self, line: &Line) {
        line.note(|record, now| record.cancelled(self.id, now));
        let id = self.id.into();
        let request = pb::NodeGroupDecreaseTargetSizeRequest { id, delta: -1 };
        let send = async |request| client(line).node_group_decrease_target_size(request).await;
        line.call("NodeGroupDecreaseTargetSize", request, send, |_| None)
            .await;
    }

    /// With nothing to delete, it reads the group's instances instead.
    pub async fn delete_some(&self, line: &Line, rng: &mut Rng) {
        let victims = self.choose_victims(rng);
        if victims.is_empty() {
            self.nodes(line).await;
        } else {
            self.delete(line, &victims).await;
        }
    }

    fn choose_victims(&self, rng: &mut Rng) -> Vec<pb::Instance> {
        let heard = &mut *self.heard.borrow_mut();
        let mut victims = heard.instances.clone();
        match rng.u8(..8) {
            0 => std::mem::swap(&mut victims, &mut heard.cached),
            // Any instance, even one that is on its way in or out.
            1 | 2 => {}
            _ => victims.retain(|instance| is_running(instance) || has_failed(instance)),
        }
        rng.shuffle(&mut victims);
        victims.truncate(rng.usize(1..=2));
        victims
    }

    async fn delete(&self, line: &Line, victims: &[pb::Instance]) {
        let ids = Vec::from_iter(victims.iter().map(|victim| victim.id.as_str()));
        let line = &line.drain(Owner::ClusterAutoscaler, &ids).await;
        let mut nodes = Vec::new();
        for victim in victims {
            line.note(|record, now| match victim.id.strip_prefix(PLACEHOLDER) {
                Some(path) => {
                    record.deleted(path.rsplit('/').next().unwrap_or(path), now);
                    record.cancelled(self.id, now);
                }
                None => record.deleted(&victim.id, now),
            });
            let reason = match state(victim) {
                _ if has_failed(victim) => Some("create-error"),
                InstanceState::InstanceCreating => Some("unregistered"),
                _ => None,
            };
            nodes.push(node(&victim.id, reason));
        }
        self.send_delete(line, nodes).await;
        line.undrain(&ids).await;
    }

    /// Like `delete_stranger`, for a machine that has no Node.
    pub async fn delete_unregistered(&self, line: &Line, id: &str) {
        let node = node(id, Some("unregistered"));
        self.send_delete(line, vec![node]).await;
    }

    /// Names a machine that is not this group's. The record gets no note, so it must survive.
    pub async fn delete_stranger(&self, line: &Line, id: &str) {
        self.send_delete(line, vec![node(id, None)]).await;
    }

    async fn send_delete(&self, line: &Line, nodes: Vec<pb::ExternalGrpcNode>) {
        let id = self.id.into();
        let request = pb::NodeGroupDeleteNodesRequest { id, nodes };
        let send = async |request| client(line).node_group_delete_nodes(request).await;
        line.call("NodeGroupDeleteNodes", request, send, |_| None)
            .await;
    }

    /// Deletes every instance that the provider shows. Returns whether there was none.
    pub async fn empty(&self, line: &Line) -> bool {
        let Some(mut instances) = self.nodes(line).await else {
            return false;
        };
        let was_empty = instances.is_empty() && self.target(line).await == Some(0);
        instances.retain(|instance| state(instance) != InstanceState::InstanceDeleting);
        if !instances.is_empty() {
            self.delete(line, &instances).await;
        }
        was_empty
    }
}

fn state(instance: &pb::Instance) -> InstanceState {
    let status = instance.status.as_ref();
    status.map_or(InstanceState::default(), |it| it.instance_state())
}

fn is_running(instance: &pb::Instance) -> bool {
    state(instance) == InstanceState::InstanceRunning
}

fn has_failed(instance: &pb::Instance) -> bool {
    (instance.status.as_ref()).is_some_and(|status| status.error_info.is_some())
}

fn node(id: &str, stand_in_reason: Option<&str>) -> pb::ExternalGrpcNode {
    let annotation = stand_in_reason.map(|reason| (STAND_IN_REASON.into(), reason.into()));
    pb::ExternalGrpcNode {
        provider_id: id.into(),
        name: node_name(id).into(),
        annotations: annotation.into_iter().collect(),
        ..Default::default()
    }
}
