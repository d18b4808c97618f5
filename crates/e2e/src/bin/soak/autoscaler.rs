//! A caller like Cluster Autoscaler, but hasty: its calls overlap, and it acts on old lists.

use std::cell::RefCell;

use fastrand::Rng;
use scalewright_e2e::soak::Owner;
use scalewright_proto::externalgrpc::{
    self as pb, cloud_provider_client::CloudProviderClient, instance_status::InstanceState,
};
use tonic::transport::Channel;

use crate::{
    connection::{Connection, pick},
    fault::Fault,
    kubelets::node_name,
    setup::MOST_PER_GROUP,
};

const PLACEHOLDER: &str = "scalewright://pending/";
const FAKE_NODE_REASON: &str = "k8s.io/cluster-autoscaler/fake-node-reason";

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

fn client(connection: &Connection) -> CloudProviderClient<Channel> {
    CloudProviderClient::new(connection.channel.clone())
}

pub async fn refresh(connection: &Connection) -> bool {
    let send = async |request| client(connection).refresh(request).await;
    let answer = connection.call("Refresh", pb::RefreshRequest {}, send, |_| None);
    answer.await.is_some()
}

pub async fn groups(connection: &Connection) {
    let send = async |request| client(connection).node_groups(request).await;
    connection
        .call("NodeGroups", pb::NodeGroupsRequest {}, send, |_| None)
        .await;
}

impl Group {
    pub fn new(id: &'static str) -> Self {
        let heard = RefCell::default();
        Self { id, heard }
    }

    pub async fn target(&self, connection: &Connection) -> Option<i32> {
        let request = pb::NodeGroupTargetSizeRequest { id: self.id.into() };
        let send = async |request| client(connection).node_group_target_size(request).await;
        let answer = connection.call("NodeGroupTargetSize", request, send, |_| None);
        let target = answer.await?.target_size;
        self.heard.borrow_mut().target = target;
        Some(target)
    }

    pub async fn nodes(&self, connection: &Connection) -> Option<Vec<pb::Instance>> {
        let request = pb::NodeGroupNodesRequest { id: self.id.into() };
        let send = async |request| client(connection).node_group_nodes(request).await;
        let answer = connection.call("NodeGroupNodes", request, send, |_| None);
        let instances = answer.await?.instances;
        for instance in instances.iter().filter(|it| is_running(it)) {
            connection.note(|record, now| record.saw_running(&instance.id, now));
        }
        self.heard.borrow_mut().instances.clone_from(&instances);
        Some(instances)
    }

    pub async fn group_for_node(&self, connection: &Connection, rng: &mut Rng) {
        let id = self.some_id(rng);
        let id = id.or_else(|| pick(rng, &connection.shared.foreign).cloned());
        let node = id.map(|id| node(&id, None));
        let request = pb::NodeGroupForNodeRequest { node };
        let send = async |request| client(connection).node_group_for_node(request).await;
        connection
            .call("NodeGroupForNode", request, send, |_| None)
            .await;
    }

    pub fn some_id(&self, rng: &mut Rng) -> Option<String> {
        let heard = self.heard.borrow();
        let ids = heard.instances.iter().map(|instance| &instance.id);
        pick(rng, ids.filter(|id| !id.starts_with(PLACEHOLDER))).cloned()
    }

    /// A full group is made smaller instead.
    pub async fn increase(&self, connection: &Connection, rng: &mut Rng) {
        let delta = (rng.i32(1..=3)).min(MOST_PER_GROUP - self.heard.borrow().target);
        let Ok(count @ 1..) = usize::try_from(delta) else {
            return self.delete_some(connection, rng).await;
        };
        self.heard.borrow_mut().target += delta;
        connection.note(|record, _| record.increased(self.id, count));
        self.send_increase(connection, delta).await;
    }

    /// Asks for one more than fits, by the last target that it heard. That may be out of date.
    pub async fn increase_too_far(&self, connection: &Connection) {
        let delta = (MOST_PER_GROUP + 1 - self.heard.borrow().target).max(1);
        connection.note(|record, _| record.increased(self.id, delta.unsigned_abs() as usize));
        let connection = connection.provoking(Fault::PastTheMaximum);
        self.send_increase(&connection, delta).await;
    }

    async fn send_increase(&self, connection: &Connection, delta: i32) {
        let id = self.id.into();
        let request = pb::NodeGroupIncreaseSizeRequest { id, delta };
        let send = async |request| client(connection).node_group_increase_size(request).await;
        connection
            .call("NodeGroupIncreaseSize", request, send, |_| None)
            .await;
    }

    /// It asks even when every instance has a machine, which the provider must refuse.
    pub async fn decrease(&self, connection: &Connection) {
        connection.note(|record, now| record.cancelled(self.id, now));
        let id = self.id.into();
        let request = pb::NodeGroupDecreaseTargetSizeRequest { id, delta: -1 };
        let send = async |request| {
            client(connection)
                .node_group_decrease_target_size(request)
                .await
        };
        connection
            .call("NodeGroupDecreaseTargetSize", request, send, |_| None)
            .await;
    }

    /// With nothing to delete, it reads the group's instances instead.
    pub async fn delete_some(&self, connection: &Connection, rng: &mut Rng) {
        let chosen = self.choose_to_delete(rng);
        if chosen.is_empty() {
            self.nodes(connection).await;
        } else {
            self.delete(connection, &chosen).await;
        }
    }

    fn choose_to_delete(&self, rng: &mut Rng) -> Vec<pb::Instance> {
        let heard = &mut *self.heard.borrow_mut();
        let mut chosen = heard.instances.clone();
        match rng.u8(..8) {
            0 => std::mem::swap(&mut chosen, &mut heard.cached),
            // Any instance, even one that is on its way in or out.
            1 | 2 => {}
            _ => chosen.retain(|instance| is_running(instance) || has_failed(instance)),
        }
        rng.shuffle(&mut chosen);
        chosen.truncate(rng.usize(1..=2));
        chosen
    }

    async fn delete(&self, connection: &Connection, chosen: &[pb::Instance]) {
        let ids = Vec::from_iter(chosen.iter().map(|instance| instance.id.as_str()));
        let connection = &connection.drain(Owner::ClusterAutoscaler, &ids).await;
        let mut nodes = Vec::new();
        for instance in chosen {
            connection.note(|record, now| match instance.id.strip_prefix(PLACEHOLDER) {
                Some(path) => {
                    record.deleted(path.rsplit('/').next().unwrap_or(path), now);
                    record.cancelled(self.id, now);
                }
                None => record.deleted(&instance.id, now),
            });
            let reason = match state(instance) {
                _ if has_failed(instance) => Some("create-error"),
                InstanceState::InstanceCreating => Some("unregistered"),
                _ => None,
            };
            nodes.push(node(&instance.id, reason));
        }
        self.send_delete(connection, nodes).await;
        connection.undrain(&ids).await;
    }

    /// Like `delete_foreign`, for a machine that has no Node.
    pub async fn delete_unregistered(&self, connection: &Connection, id: &str) {
        let node = node(id, Some("unregistered"));
        self.send_delete(connection, vec![node]).await;
    }

    /// Names a machine that is not this group's. The record gets no note, so it must survive.
    pub async fn delete_foreign(&self, connection: &Connection, id: &str) {
        self.send_delete(connection, vec![node(id, None)]).await;
    }

    async fn send_delete(&self, connection: &Connection, nodes: Vec<pb::ExternalGrpcNode>) {
        let id = self.id.into();
        let request = pb::NodeGroupDeleteNodesRequest { id, nodes };
        let send = async |request| client(connection).node_group_delete_nodes(request).await;
        connection
            .call("NodeGroupDeleteNodes", request, send, |_| None)
            .await;
    }

    /// Deletes every instance that the provider shows. Returns whether there was none.
    pub async fn empty(&self, connection: &Connection) -> bool {
        let Some(mut instances) = self.nodes(connection).await else {
            return false;
        };
        let was_empty = instances.is_empty() && self.target(connection).await == Some(0);
        instances.retain(|instance| state(instance) != InstanceState::InstanceDeleting);
        if !instances.is_empty() {
            self.delete(connection, &instances).await;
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

fn node(id: &str, fake_node_reason: Option<&str>) -> pb::ExternalGrpcNode {
    let annotation = fake_node_reason.map(|reason| (FAKE_NODE_REASON.into(), reason.into()));
    pb::ExternalGrpcNode {
        provider_id: id.into(),
        name: node_name(id).into(),
        annotations: annotation.into_iter().collect(),
        ..Default::default()
    }
}
