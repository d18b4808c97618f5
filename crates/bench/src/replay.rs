//! Cluster Autoscaler's idle loop: three calls for each node, one after another.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use scalewright_proto::externalgrpc::{self as pb, cloud_provider_client::CloudProviderClient};
use tonic::{Code, Request, Response, Status, transport::Channel};

use crate::cluster::{Cluster, Group};

pub type Client = CloudProviderClient<Channel>;

/// The autoscaler's default. Sending it matters, since the server then sets a timer.
const DEADLINE: Duration = Duration::from_secs(5);
/// "No group" is the one answer that the autoscaler never caches.
const ASKS_ABOUT_A_STRANGER: usize = 6;
const OPTIONS_PER_NODE: usize = 2;

pub fn request<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(DEADLINE);
    request
}

/// One loop, as the client saw it.
pub struct Loop {
    /// How long each call took.
    pub calls: Vec<Duration>,
}

impl Loop {
    /// The time spent waiting for answers. Making requests and judging answers is left out.
    pub fn time(&self) -> Duration {
        self.calls.iter().sum()
    }
}

/// Fails on the first error and, if `judged`, on the first answer that does not fit the cluster.
pub async fn replay(client: &Client, cluster: &Cluster, judged: bool) -> Result<Loop> {
    let mut caller = Caller {
        client: client.clone(),
        watch: Stopwatch(Vec::new()),
        judged,
    };
    caller.refresh().await?;
    caller.groups(cluster).await?;
    for group in cluster.groups.iter().filter(|group| group.nodes.is_empty()) {
        caller.template(group).await?;
    }
    for (group, node) in cluster.members() {
        caller.group_of(node, Some(group)).await?;
    }
    for group in &cluster.groups {
        caller.target(group).await?;
        caller.instances(group).await?;
    }
    for node in &cluster.strangers {
        for _ in 0..ASKS_ABOUT_A_STRANGER {
            caller.group_of(node, None).await?;
        }
    }
    for _ in 0..OPTIONS_PER_NODE {
        for (group, _) in cluster.members() {
            caller.options(group).await?;
        }
    }
    for group in &cluster.groups {
        caller.target(group).await?;
    }
    let calls = caller.watch.0;
    Ok(Loop { calls })
}

struct Stopwatch(Vec<Duration>);

impl Stopwatch {
    async fn time<T>(
        &mut self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T, Status> {
        let began = Instant::now();
        let answer = call.await;
        self.0.push(began.elapsed());
        answer.map(Response::into_inner)
    }
}

struct Caller {
    client: Client,
    watch: Stopwatch,
    judged: bool,
}

impl Caller {
    async fn refresh(&mut self) -> Result<()> {
        let call = self.client.refresh(request(pb::RefreshRequest {}));
        self.watch.time(call).await.context("Refresh")?;
        Ok(())
    }

    async fn groups(&mut self, cluster: &Cluster) -> Result<()> {
        let call = self.client.node_groups(request(pb::NodeGroupsRequest {}));
        let listed = self.watch.time(call).await.context("NodeGroups")?;
        for Group { id, .. } in cluster.groups.iter().filter(|_| self.judged) {
            let is_listed = listed.node_groups.iter().any(|group| group.id == *id);
            ensure!(is_listed, "wrong answer: NodeGroups lacks {id}");
        }
        Ok(())
    }

    async fn template(&mut self, Group { id, .. }: &Group) -> Result<()> {
        let message = request(pb::NodeGroupTemplateNodeInfoRequest { id: id.clone() });
        let call = self.client.node_group_template_node_info(message);
        optional("NodeGroupTemplateNodeInfo", self.watch.time(call).await)
    }

    async fn group_of(&mut self, node: &pb::ExternalGrpcNode, wanted: Option<&str>) -> Result<()> {
        let id = &node.provider_id;
        let node = Some(node.clone());
        let message = request(pb::NodeGroupForNodeRequest { node });
        let call = self.client.node_group_for_node(message);
        let answer = self.watch.time(call).await.context("NodeGroupForNode")?;
        let got = answer.node_group.as_ref().map(|group| group.id.as_str());
        let got = got.filter(|group| !group.is_empty());
        ensure!(
            !self.judged || got == wanted,
            "wrong answer: NodeGroupForNode puts {id} in {}, not in {}",
            got.unwrap_or("no group"),
            wanted.unwrap_or("no group"),
        );
        Ok(())
    }

    async fn target(&mut self, group: &Group) -> Result<()> {
        let (id, size) = (&group.id, group.nodes.len());
        let message = request(pb::NodeGroupTargetSizeRequest { id: id.clone() });
        let call = self.client.node_group_target_size(message);
        let answer = self.watch.time(call).await.context("NodeGroupTargetSize")?;
        let got = answer.target_size;
        ensure!(
            !self.judged || !group.is_fixed || usize::try_from(got) == Ok(size),
            "wrong answer: NodeGroupTargetSize of {id} is {got}, not {size}"
        );
        Ok(())
    }

    async fn instances(&mut self, group: &Group) -> Result<()> {
        let id = &group.id;
        let message = request(pb::NodeGroupNodesRequest { id: id.clone() });
        let call = self.client.node_group_nodes(message);
        let answer = self.watch.time(call).await.context("NodeGroupNodes")?;
        let got = BTreeSet::from_iter(answer.instances.iter().map(|instance| &instance.id));
        let wanted = BTreeSet::from_iter(group.nodes.iter().map(|node| &node.provider_id));
        match got.symmetric_difference(&wanted).next() {
            Some(odd) if self.judged && group.is_fixed => {
                bail!("wrong answer: NodeGroupNodes of {id} and the cloud disagree about {odd}")
            }
            _ => Ok(()),
        }
    }

    async fn options(&mut self, id: &str) -> Result<()> {
        let minutes = |count: i64| prost_types::Duration {
            seconds: count * 60,
            nanos: 0,
        };
        let defaults = pb::NodeGroupAutoscalingOptions {
            scale_down_utilization_threshold: 0.5,
            scale_down_gpu_utilization_threshold: 0.5,
            scale_down_unneeded_duration: Some(minutes(10)),
            scale_down_unready_duration: Some(minutes(20)),
            max_node_provision_duration: Some(minutes(15)),
            ..Default::default()
        };
        let message = request(pb::NodeGroupAutoscalingOptionsRequest {
            id: id.to_owned(),
            defaults: Some(defaults),
        });
        let call = self.client.node_group_get_options(message);
        optional("NodeGroupGetOptions", self.watch.time(call).await)
    }
}

/// A provider may leave these calls unimplemented.
fn optional<T>(method: &'static str, answer: Result<T, Status>) -> Result<()> {
    match answer {
        Err(status) if status.code() != Code::Unimplemented => Err(status).context(method),
        _ => Ok(()),
    }
}
