//! What the autoscaler's calls must pass, and what they reveal, over either fleet.

use std::{collections::HashSet, time::Duration};

use tracing::warn;

use super::{Core, Group, Instance, Reason, Status, Victim, parse_placeholder};
use crate::{ErrorKind, Result, cluster::Call};

impl Core {
    pub async fn increase(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let _call = self.admit_write()?;
        let joins = &self.fleet.writer().cluster.joins;
        let revision = self.fleet.version().join_revision("").await;
        let backoff = joins.check(&group.id, revision);
        backoff.map_err(|error| error.with_kind(ErrorKind::Refused))?;
        self.fleet.increase(group, count, patience).await?;
        joins.launched(&group.id, revision);
        Ok(())
    }

    pub async fn decrease(&self, group: &Group, count: u32, patience: Duration) -> Result<()> {
        let _call = self.admit_write()?;
        self.fleet.decrease(group, count, patience).await
    }

    pub async fn delete(
        &self,
        group: &Group,
        victims: &[Victim],
        patience: Duration,
    ) -> Result<()> {
        let _call = self.admit_write()?;
        let unregistered = self.unregistered(group, victims);
        let result = self.fleet.delete(group, victims, patience).await;
        if !unregistered.is_empty() {
            let spared = self.unregistered(group, victims);
            let revision = self.fleet.version().join_revision("").await;
            let joins = &self.fleet.writer().cluster.joins;
            for id in unregistered.difference(&spared) {
                joins.never_joined(&group.id, id, revision);
            }
        }
        result
    }

    fn admit_write(&self) -> Result<Call<'_>> {
        let call = self.fleet.writer().begin_call();
        self.check_may_write().map(|()| call)
    }

    /// The victims that are still listed as machines, and that have failed to join.
    fn unregistered(&self, group: &Group, victims: &[Victim]) -> HashSet<String> {
        let named = victims.iter().filter(|victim| {
            victim.reason == Reason::Unregistered && parse_placeholder(&victim.id).is_none()
        });
        let named: HashSet<_> = named.map(|victim| &victim.id).collect();
        if named.is_empty() {
            return HashSet::new();
        }
        let instances = self.fleet.instances(&group.id).into_iter();
        instances
            .filter(|it| matches!(it.status, Status::Creating | Status::Running))
            .filter_map(|it| named.contains(&it.id).then_some(it.id))
            .collect()
    }

    /// Says why a machine is listed again whose delete the last process may have answered OK.
    pub fn report_interrupted_deletes(&self) {
        let tainted: HashSet<_> = {
            let nodes = self.fleet.writer().cluster.nodes();
            let tainted = nodes.all().filter(|node| node.has_deletion_taint);
            tainted.map(|node| node.provider_id.clone()).collect()
        };
        let groups: HashSet<_> = tainted
            .iter()
            .filter_map(|id| self.fleet.group_of(id))
            .collect();
        for group in groups {
            for Instance { id, status } in self.fleet.instances(&group) {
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
        let cluster = &self.fleet.writer().cluster;
        cluster.note_autoscalers_node(name, provider_id);
        if let Some(group) = group
            && self.joined.lock().is_new((name, provider_id))
        {
            cluster.joins.joined(&group.id);
        }
    }
}
