//! Which members of a cloud's own group must stay, by the cluster's word.

use futures_util::{StreamExt, TryStreamExt, stream};

use super::ManagedGroups;
use crate::{Error, ErrorKind, Member, NodeGroup, NodeGroups, Result, State, cluster::Deletion};

/// Deletes that the API server is asked about at once.
const CONCURRENT_CHECKS: usize = 8;

impl<G: NodeGroups> ManagedGroups<G> {
    pub(super) fn has_node(&self, group: &NodeGroup) -> bool {
        let nodes = self.writer.cluster.nodes();
        group.members.iter().any(|member| nodes.has(&member.id))
    }

    /// The members among `ids` that the cluster refuses to lose, and why. It fails if the API
    /// server cannot say.
    pub(super) async fn ask_cluster(
        &self,
        group: &NodeGroup,
        ids: &[String],
    ) -> Result<Vec<(String, Error)>> {
        let (has_had_node, was_grown_from_zero) = {
            let state = self.state.lock();
            let tracked = state.tracked.get(&group.id);
            tracked.map_or((false, false), |it| {
                (it.has_had_node, it.was_grown_from_zero)
            })
        };
        // A member carries no marks. So a group that has never had a Node here may be that of
        // another cluster, whose configuration was copied.
        let cluster = &self.writer.cluster;
        let is_ours =
            cluster.api().is_none() || has_had_node || was_grown_from_zero || self.has_node(group);
        let running = || self.running();
        let doomed = group.members.iter().filter(|member| {
            member.has_machine && member.state != State::Deleting && ids.contains(&member.id)
        });
        let checks = Vec::from_iter(doomed.map(|member| async {
            let never_ran = matches!(member.state, State::Failed(_));
            let deletion = Deletion {
                id: &member.id,
                name: name_of(member),
                is_proven_ours: is_ours || never_ran,
                was_launched_here: was_grown_from_zero || never_ran,
                running: &running,
            };
            match cluster.check_delete(&deletion).await {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    Ok(Some((member.id.clone(), error)))
                }
                checked => checked.map(|()| None),
            }
        }));
        let refusals: Vec<_> = (stream::iter(checks).buffered(CONCURRENT_CHECKS))
            .try_collect()
            .await?;
        Ok(refusals.into_iter().flatten().collect())
    }

    fn running(&self) -> Vec<String> {
        let state = self.state.lock();
        let groups = state.tracked.values().map(|it| it.ledger.latest());
        let members = groups.flat_map(|group| &group.members);
        let running = members.filter(|member| member.state == State::Running);
        running.map(|member| member.id.clone()).collect()
    }
}

/// A member has no name of its own, but many clouds end a provider ID with it.
fn name_of(member: &Member) -> &str {
    member.id.rsplit('/').next().unwrap_or_default()
}
