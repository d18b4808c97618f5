//! Node groups as Cluster Autoscaler sees them, over either kind of cloud.
//!
//! [`Refresher`] decides when things happen: lists in the background, news at Refresh. A [`Backend`]
//! decides what happens, for one trait. Both backends show their work in a [`Snapshot`].

mod calls;
pub(crate) mod dead_nodes;
mod faults;
mod gauges;
mod group;
mod machines;
mod managed;
mod refresher;
mod resolve;
pub(crate) mod service;
mod snapshot;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

#[cfg(test)]
pub(crate) use self::snapshot::placeholder;
pub(crate) use self::{
    group::{Group, Groups},
    machines::MachineGroups,
    managed::ManagedGroups,
    refresher::Refresher,
    snapshot::{Instance, Snapshot, Status, parse_placeholder},
};
use crate::{Pacing, Result, cloud::version::Version, cluster::Writer};

/// What differs between `Machines` and `NodeGroups`.
#[tonic::async_trait]
pub(crate) trait Backend: Send + Sync {
    /// Switches to a new configuration, or changes nothing.
    async fn reconfigure(&self, version: &Arc<Version>) -> Result<()>;
    /// The configuration in force.
    fn version(&self) -> Arc<Version>;
    /// Whether that configuration can describe any group.
    fn can_have_groups(&self) -> bool;
    /// Reads the cloud. What it learns from outside stays hidden until `publish`.
    async fn poll(&self) -> Result<()>;
    /// Shows the news.
    fn publish(&self) -> Arc<Groups>;
    /// Carries out writes until `stop`, then finishes those that must not be dropped.
    async fn work(&self, stop: &CancellationToken);

    /// The machines that did not get their launch's name.
    fn misnamed(&self) -> Vec<String> {
        Vec::new()
    }
    fn pacing(&self) -> Pacing;
    /// The soonest that the account can afford a list, after one at `last`.
    fn next_list_at(&self, last: Instant) -> Instant;
    fn activity(&self) -> &Activity;
    fn writer(&self) -> &Writer;
    /// When a list is due that writes are waiting for, if one is.
    fn awaited_list(&self) -> Option<Instant> {
        None
    }

    /// The ID by which the backend knows a Node that has this provider ID and these annotations.
    fn identify(&self, provider_id: &str, _annotations: &BTreeMap<String, String>) -> String {
        provider_id.to_owned()
    }
    fn group_of(&self, id: &str) -> Option<String>;
    fn target(&self, group: &str) -> u32;
    fn instances(&self, group: &str) -> Vec<Instance>;

    /// `patience` is how long a call may wait for the cloud to agree.
    async fn increase(&self, group: &Group, count: u32, patience: Duration) -> Result<()>;
    async fn decrease(&self, group: &Group, count: u32, patience: Duration) -> Result<()>;
    async fn delete(&self, group: &Group, nodes: &[NodeToDelete], patience: Duration)
    -> Result<()>;
}

/// One node of a DeleteNodes call.
#[derive(Clone, Debug)]
pub(crate) struct NodeToDelete {
    pub id: String,
    pub node_name: String,
    pub reason: Reason,
}

/// Why Cluster Autoscaler wants a node gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    ScaleDown,
    Unregistered,
    CreateError,
    WholeGroup,
}

impl Reason {
    fn explain(self) -> &'static str {
        match self {
            Self::ScaleDown => "Cluster Autoscaler scaled the group down",
            Self::Unregistered => "Cluster Autoscaler says that it never joined",
            Self::CreateError => "its launch failed",
            Self::WholeGroup => "Cluster Autoscaler is clearing the whole group",
        }
    }
}

/// When we last wrote to the cloud, which sets the pace of lists.
#[derive(Default)]
pub(crate) struct Activity {
    last_write: Mutex<Option<Instant>>,
    changed: Notify,
}

impl Activity {
    fn note(&self) {
        *self.last_write.lock() = Some(Instant::now());
        self.changed.notify_one();
    }
}
