//! Finds out whether a class's machines could become Nodes, and whether they have.

use std::time::Duration;

use tokio::time::Instant;

use super::{Claims, Class, Entry, PriceList, class::Recipe, setup::Setup};
use crate::{
    Machines, Result, cloud::machines::cloud_rules, join::Subject, metrics::class_as_group,
    model::shape::NodeShape,
};

/// A claim that ends sooner was given up for another reason, such as a deleted NodePool.
const TIME_TO_JOIN: Duration = Duration::from_secs(5 * 60);
/// For a machine that someone else deleted.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A machine that has no Node yet.
pub(super) struct Joining {
    group: String,
    revision: u64,
    since: Instant,
}

impl<M: Machines> Claims<M> {
    /// Fails if the class's machines would get no user data, or a token that does not work.
    pub(super) async fn check_can_join(
        &self,
        recipe: &Recipe<M::Parameters>,
        catalog: &PriceList,
    ) -> Result<()> {
        let (Some(join), Some(choice)) = (&recipe.join, catalog.choices().next()) else {
            return Ok(());
        };
        let shape = NodeShape {
            labels: choice.labels(),
            ..choice.sold.shape.clone()
        };
        let subject = Subject {
            name: "",
            instance_type: &choice.sold.name,
            zone: &choice.offer.zone,
            capacity_type: choice.offer.capacity_type,
            shape: &shape,
            parameters: &recipe.written,
        };
        join.try_on_class(subject, &cloud_rules::<M>())?;
        join.check(&self.writer.cluster).await
    }

    /// Fails while the class is backed off. Returns the revision for `await_join`.
    pub(super) async fn check_joins(
        &self,
        setup: &Setup,
        class: &Class,
        fingerprint: &str,
    ) -> Result<u64> {
        self.note_joins();
        let revision = setup.join_revision(fingerprint).await;
        let joins = &self.writer.cluster.joins;
        joins.check(&class_as_group(&class.name), revision)?;
        Ok(revision)
    }

    /// Only a process that sees the cluster can tell whether a machine joins.
    pub(super) fn await_join(&self, entry: &Entry, revision: u64) {
        let cluster = &self.writer.cluster;
        if cluster.api().is_none() {
            return;
        }
        let (group, since) = (class_as_group(&entry.marks.class), Instant::now());
        cluster.joins.launched(&group, revision);
        let joining = Joining {
            group,
            revision,
            since,
        };
        self.joining.lock().insert(entry.id.clone(), joining);
    }

    pub(super) fn note_joins(&self) {
        let cluster = &self.writer.cluster;
        self.joining.lock().retain(|id, joining| {
            let has_joined = cluster.nodes().has(id);
            if has_joined {
                cluster.joins.joined(&joining.group);
            }
            !has_joined && joining.since.elapsed() < LONGEST_WAIT
        });
    }

    pub(super) fn note_deleted(&self, id: &str) {
        let joining = self.joining.lock().remove(id);
        if let Some(joining) = joining.filter(|it| it.since.elapsed() >= TIME_TO_JOIN) {
            let joins = &self.writer.cluster.joins;
            joins.never_joined(&joining.group, id, joining.revision);
        }
    }
}
