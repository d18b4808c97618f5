//! The lab's own calls to the provider. These are not recorded.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use scalewright_client::template::RawTemplate;
use scalewright_client::text::{count, printable, root_cause, some_of};
use scalewright_client::{Target, handshake};
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;
use scalewright_proto::externalgrpc::instance_status::InstanceState;
use scalewright_proto::externalgrpc::{self as wire, Instance};
use scalewright_proto::kubernetes::Node;
use tokio::time::{Instant, sleep, timeout};
use tonic::transport::Channel;
use tonic::{Code, Response, Status};

use crate::loopback::{self, DEADLINE};
use crate::timeline::MachineState;
use crate::{MutualTls, NodeClass};

/// How long a provider that is just starting may take to listen, and then to list its cloud.
const TIME_TO_LISTEN: Duration = Duration::from_secs(3);
const TIME_TO_LIST: Duration = Duration::from_secs(20);

/// A provider on loopback: for Cluster Autoscaler, unless it is [for Karpenter](Self::for_karpenter).
#[derive(Clone)]
pub struct Provider {
    pub(crate) target: Target,
    pub(crate) channel: Channel,
    /// Set for Karpenter.
    pub(crate) class: Option<NodeClass>,
}

#[derive(Clone)]
pub struct Group {
    pub id: String,
    pub min: i32,
    pub max: i32,
    pub target: i32,
    pub machines: Vec<Machine>,
}

#[derive(Clone, PartialEq)]
pub struct Machine {
    pub id: String,
    pub state: MachineState,
    pub error: Option<String>,
}

impl Provider {
    /// The provider at `address`, a `HOST:PORT` on loopback. It is not contacted yet.
    ///
    /// Call this inside a Tokio runtime.
    pub fn new(address: &str, tls: Option<&MutualTls>) -> Result<Self> {
        let target = loopback::target(address, tls.cloned())?;
        Ok(Self {
            channel: target.endpoint()?.connect_lazy(),
            target,
            class: None,
        })
    }

    /// The same provider, to be run under Karpenter with this class.
    #[must_use]
    pub fn for_karpenter(mut self, class: NodeClass) -> Self {
        self.class = Some(class);
        self
    }

    /// Fails unless the provider has node groups, and says of each that it has no machine and a
    /// target of zero, both before and after a Refresh. A failed call proves nothing, and fails too.
    ///
    /// For Karpenter, it need have no node groups. It must accept the class, and list no machine
    /// for a new cluster.
    pub async fn ensure_empty(&self) -> Result<()> {
        let mut checked = match &self.class {
            Some(class) => self.ensure_empty_for(class).await,
            None => self.ensure_groups_empty().await,
        };
        // tonic's words seldom say why a connection failed, and a handshake can.
        if let Err(error) = &mut checked
            && let Some(failure) = error.downcast_mut::<Failure>()
            && failure.is_disconnected
            && let Err(cause) = handshake(&self.target).await
        {
            failure.cause = cause.to_string();
        }
        checked
    }

    async fn ensure_groups_empty(&self) -> Result<()> {
        let unknown = || self.unknown();
        // Read first: a provider that is in use is turned away before it gets a Refresh.
        self.refuse_any(&when_up(|| self.list()).await.with_context(unknown)?)?;
        self.refresh().await.with_context(unknown)?;
        let groups = self.list().await.with_context(unknown)?;
        ensure!(
            !groups.is_empty(),
            "the provider at {} lists no node groups",
            self.target.address()
        );
        self.refuse_any(&groups)
    }

    pub(crate) fn unknown(&self) -> String {
        format!(
            "cannot tell whether the provider at {} has machines",
            self.target.address()
        )
    }

    /// As its Events and the provider's Lease spell it.
    pub(crate) fn autoscaler_name(&self) -> &'static str {
        match self.class {
            Some(_) => "karpenter",
            None => "cluster-autoscaler",
        }
    }

    pub(crate) fn refuse_any(&self, groups: &[Group]) -> Result<()> {
        let used: Vec<_> = groups
            .iter()
            .filter(|group| !group.is_empty())
            .map(Group::summary)
            .collect();
        ensure!(
            used.is_empty() || self.class.is_none(),
            "the provider at {} already has instances, so a real cluster may be using it:\n  {}\n\
             Give the lab a provider of its own, whose node groups are empty or left out.",
            self.target.address(),
            used.join("\n  ")
        );
        ensure!(
            used.is_empty(),
            "the provider at {} already has instances:\n  {}\n\
             An autoscaler would find their machines idle in the lab's empty cluster, and delete them.\n\
             Give the lab a provider whose groups are empty. If an earlier lab left these, delete \
             the machines in the cloud, or restart the provider or simulator that keeps them in \
             memory. A restart of the provider also drops its placeholders.",
            self.target.address(),
            used.join("\n  ")
        );
        Ok(())
    }

    pub(crate) async fn refresh(&self) -> Result<()> {
        answer("Refresh", self.client().refresh(wire::RefreshRequest {}))
            .await
            .map(drop)
    }

    /// Every group with its machines, or an error: never a part.
    pub(crate) async fn list(&self) -> Result<Vec<Group>> {
        let mut client = self.client();
        let mut groups = Vec::new();
        for group in answer("NodeGroups", client.node_groups(wire::NodeGroupsRequest {}))
            .await?
            .node_groups
        {
            let request = wire::NodeGroupTargetSizeRequest {
                id: group.id.clone(),
            };
            let size = answer(
                "NodeGroupTargetSize",
                client.node_group_target_size(request),
            )
            .await?;
            let request = wire::NodeGroupNodesRequest {
                id: group.id.clone(),
            };
            let nodes = answer("NodeGroupNodes", client.node_group_nodes(request)).await?;
            groups.push(Group {
                id: group.id,
                min: group.min_size,
                max: group.max_size,
                target: size.target_size,
                machines: nodes.instances.into_iter().map(Machine::from).collect(),
            });
        }
        Ok(groups)
    }

    pub(crate) async fn template(&self, group: &str) -> Result<Node> {
        let request = wire::NodeGroupTemplateNodeInfoRequest {
            id: group.to_owned(),
        };
        let mut client = self.client();
        let call = client.node_group_template_node_info(request);
        let template = RawTemplate::from(answer("NodeGroupTemplateNodeInfo", call).await?);
        template.node().map_err(|problem| {
            anyhow!(
                "NodeGroupTemplateNodeInfo answered with {}",
                printable(&problem)
            )
        })
    }

    pub(crate) async fn delete(&self, group: &str, node: wire::ExternalGrpcNode) -> Result<()> {
        let request = wire::NodeGroupDeleteNodesRequest {
            id: group.to_owned(),
            nodes: vec![node],
        };
        let mut client = self.client();
        let call = client.node_group_delete_nodes(request);
        answer("NodeGroupDeleteNodes", call).await.map(drop)
    }

    pub(crate) async fn cancel(&self, group: &str, machines: usize) -> Result<()> {
        let request = wire::NodeGroupDecreaseTargetSizeRequest {
            id: group.to_owned(),
            delta: -i32::try_from(machines)?,
        };
        let mut client = self.client();
        let call = client.node_group_decrease_target_size(request);
        answer("NodeGroupDecreaseTargetSize", call).await.map(drop)
    }

    fn client(&self) -> CloudProviderClient<Channel> {
        CloudProviderClient::new(self.channel.clone())
    }
}

impl Group {
    pub fn is_empty(&self) -> bool {
        self.target == 0 && self.machines.is_empty()
    }

    /// The instances that count toward the target.
    pub fn live(&self) -> impl Iterator<Item = &Machine> {
        let machines = self.machines.iter();
        machines.filter(|machine| machine.state != MachineState::Deleting)
    }

    /// How far the target is above the instances.
    pub fn unfulfilled(&self) -> usize {
        let target = usize::try_from(self.target).unwrap_or(0);
        target.saturating_sub(self.live().count())
    }

    pub fn summary(&self) -> String {
        let ids: Vec<_> = self.machines.iter().map(|machine| &machine.id).collect();
        let sizes = format!(
            "group {} has target {} and {}",
            self.id,
            self.target,
            count(ids.len(), "instance")
        );
        printable(&if ids.is_empty() {
            sizes
        } else {
            format!("{sizes}: {}", some_of(&ids))
        })
    }
}

impl From<Instance> for Machine {
    fn from(instance: Instance) -> Self {
        let status = instance.status.unwrap_or_default();
        let error = status
            .error_info
            .as_ref()
            .filter(|error| !error.error_code.is_empty());
        let error = error.map(|error| format!("{}: {}", error.error_code, error.error_message));
        let state = match status.instance_state() {
            InstanceState::InstanceCreating if error.is_some() => MachineState::Failed,
            InstanceState::InstanceCreating => MachineState::Creating,
            InstanceState::InstanceDeleting => MachineState::Deleting,
            // The status is optional, and the autoscaler expects a Node for an instance without.
            _ => MachineState::Running,
        };
        Self {
            id: instance.id,
            state,
            error,
        }
    }
}

/// Repeats a call while the provider may be just starting.
pub async fn when_up<T, F: Future<Output = Result<T>>>(call: impl Fn() -> F) -> Result<T> {
    let start = Instant::now();
    let may_be_starting = |failure: &Failure| {
        let limit = if failure.is_disconnected {
            TIME_TO_LISTEN
        } else {
            TIME_TO_LIST
        };
        failure.code == Code::Unavailable && start.elapsed() < limit
    };
    loop {
        match call().await {
            Err(error) if error.downcast_ref().is_some_and(may_be_starting) => {
                sleep(Duration::from_millis(200)).await;
            }
            outcome => return outcome,
        }
    }
}

/// Whether the provider lacks that whole service, to judge by its first call.
pub fn lacks(first_call: &str, error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|failure: &Failure| {
        failure.code == Code::Unimplemented && failure.method == first_call
    })
}

pub fn has_code(error: &anyhow::Error, code: Code) -> bool {
    error
        .downcast_ref()
        .is_some_and(|failure: &Failure| failure.code == code)
}

/// A call that ended with a gRPC status other than OK.
#[derive(Debug)]
struct Failure {
    method: &'static str,
    code: Code,
    /// Whether the connection failed, so that the status is not the provider's own.
    is_disconnected: bool,
    cause: String,
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} failed: {}", self.method, printable(&self.cause))
    }
}

pub async fn answer<T>(
    method: &'static str,
    call: impl Future<Output = Result<Response<T>, Status>>,
) -> Result<T> {
    let status = match timeout(DEADLINE, call).await {
        Ok(Ok(response)) => return Ok(response.into_inner()),
        Ok(Err(status)) => status,
        Err(_) => bail!("{method} got no answer in {} s", DEADLINE.as_secs()),
    };
    let cause = match status.source() {
        Some(source) => root_cause(source),
        None => format!("{:?}: {}", status.code(), status.message()),
    };
    Err(anyhow!(Failure {
        method,
        code: status.code(),
        is_disconnected: status.source().is_some(),
        cause
    }))
}
