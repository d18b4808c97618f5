//! What the autoscaler's calls must pass, and what they reveal, over either backend.

use std::{collections::HashSet, time::Duration};

use tracing::warn;

use super::{Group, Instance, NodeToDelete, Reason, Refresher, Status, parse_placeholder};
use crate::{ErrorKind, Result, cluster::Call};

impl Refresher {
    pub async fn increase(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let _call = self.admit_write()?;
        let joins = &self.backend.writer().cluster.joins;
        let revision = self.backend.version().join_revision("").await;
        let backoff = joins.check(&group.id, revision);
        backoff.map_err(|error| error.with_kind(ErrorKind::Refused))?;
        self.backend.increase(group, count, patience).await?;
        joins.launched(&group.id, revision);
        Ok(())
    }

    pub async fn decrease(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let _call = self.admit_write()?;
        self.backend.decrease(group, count, patience).await
    }

    pub async fn delete(
        &self,
        group: &Group,
        nodes: &[NodeToDelete],
        patience: Duration,
    ) -> Result<()> {
        let _call = self.admit_write()?;
        let unregistered = self.unregistered(group, nodes);
        let result = self.backend.delete(group, nodes, patience).await;
        if !unregistered.is_empty() {
            let spared = self.unregistered(group, nodes);
            let revision = self.backend.version().join_revision("").await;
            let joins = &self.backend.writer().cluster.joins;
            for id in unregistered.difference(&spared) {
                joins.never_joined(&group.id, id, revision);
            }
        }
        result
    }

    fn admit_write(&self) -> Result<Call<'_>> {
        let call = self.backend.writer().begin_call();
        self.check_may_write().map(|()| call)
    }

    /// The nodes that are still listed as machines, and that have failed to join.
    fn unregistered(&self, group: &Group, nodes: &[NodeToDelete]) -> HashSet<String> {
        let named = nodes.iter().filter(|node| {
            node.reason == Reason::Unregistered && parse_placeholder(&node.id).is_none()
        });
        let named: HashSet<_> = named.map(|node| &node.id).collect();
        if named.is_empty() {
            return HashSet::new();
        }
        let instances = self.backend.instances(&group.id).into_iter();
        instances
            .filter(|it| matches!(it.status, Status::Creating | Status::Running))
            .filter_map(|it| named.contains(&it.id).then_some(it.id))
            .collect()
    }

    /// Says why a machine is listed again whose delete the last process may have answered OK.
    pub fn report_interrupted_deletes(&self) {
        let tainted: HashSet<_> = {
            let nodes = self.backend.writer().cluster.nodes();
            let tainted = nodes.all().filter(|node| node.has_deletion_taint);
            tainted.map(|node| node.provider_id.clone()).collect()
        };
        let groups: HashSet<_> = tainted
            .iter()
            .filter_map(|id| self.backend.group_of(id))
            .collect();
        for group in groups {
            for Instance { id, status } in self.backend.instances(&group) {
                if status == Status::Running && tainted.contains(&id) {
                    warn!(
                        %group, %id,
                        "a machine is listed although its Node is tainted for deletion: the last \
                         provider may have stopped before it sent the delete"
                    );
                }
            }
        }
    }

    /// Notes that the autoscaler has asked about a Node that really exists in its cluster.
    pub fn note_node(&self, name: &str, provider_id: &str, group: Option<&Group>) {
        let cluster = &self.backend.writer().cluster;
        cluster.note_autoscalers_node(name, provider_id);
        if let Some(group) = group
            && self.joined.lock().is_new((name, provider_id))
        {
            cluster.joins.joined(&group.id);
        }
    }
}
