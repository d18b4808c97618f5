//! Gathers what describes a group, from the stores or from the server.

use std::{collections::HashSet, time::Duration};

use scalewright::{NodeGroup, Result};
use tokio::time::{Instant, timeout_at};

use super::{ClusterApi, Session};
use crate::{
    errors::read_error,
    group::{self, Sources},
    members,
    model::{self, Family, Kind, Relatives, uid},
    watches::Watches,
};

/// How long a list waits for the workload cluster, which only some groups need.
const TIME_FOR_NODES: Duration = Duration::from_secs(10);

impl ClusterApi {
    pub(super) fn stored_families(&self, watches: &Watches) -> Vec<Family> {
        let [sets, machines, clusters] =
            [Kind::Set, Kind::Machine, Kind::Cluster].map(|kind| watches.all(kind));
        let uids: HashSet<_> = machines.iter().map(|machine| uid(machine)).collect();
        self.memory()
            .node_ids
            .retain(|uid, _| uids.contains(uid.as_str()));

        let relatives = Relatives::new(sets, machines, clusters);
        let mut families = Vec::new();
        for kind in Kind::SCALABLE {
            let groups = watches
                .all(kind)
                .into_iter()
                .filter(|object| self.is_group(kind, object));
            families.extend(groups.map(|object| relatives.family(kind, object, &self.keys)));
        }
        families
    }

    /// A store that trails our own write would make the autoscaler repeat it, so ask the server.
    pub(super) async fn unless_trailing(
        &self,
        session: &Session,
        stored: Family,
    ) -> Result<Option<Family>> {
        if self.trails_a_write(&stored) {
            return self.read(session, &stored.id).await;
        }
        Ok(Some(stored))
    }

    fn trails_a_write(&self, stored: &Family) -> bool {
        self.memory()
            .written
            .get(&stored.id)
            .is_some_and(|(written_uid, generation)| {
                written_uid == uid(&stored.object)
                    && stored.object.metadata.generation <= *generation
            })
    }

    /// Reads one group from the server. `None` if it is not one of ours.
    pub(super) async fn read(&self, session: &Session, id: &str) -> Result<Option<Family>> {
        let parsed = model::parse_group_id(id);
        let Some((kind, namespace, name)) =
            parsed.filter(|(_, namespace, _)| self.scope.reaches(namespace))
        else {
            return Ok(None);
        };
        if self.home().is_none() {
            session.watches.check().await?;
            self.find_home(&session.watches)?;
        }
        let object = session.management.get(kind, namespace, name).await?;
        match object.filter(|object| self.is_group(kind, object)) {
            Some(object) => session
                .management
                .family(kind, object, &self.keys)
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    /// The groups to serve, and what the operator should know about these objects.
    pub(super) async fn describe(
        &self,
        session: &Session,
        families: &[Family],
    ) -> (Vec<NodeGroup>, HashSet<String>) {
        self.infrastructure
            .refresh(&session.management.client, families)
            .await;
        let (mut groups, mut all_notes) = (Vec::new(), HashSet::new());
        let deadline = Instant::now() + TIME_FOR_NODES;
        for family in families {
            let mut notes = Vec::new();
            match timeout_at(deadline, self.learn_node_ids(session, family)).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => notes.push(error.to_string()),
                Err(_) => notes.push("its Nodes could not be read in time".to_owned()),
            }
            let memory = self.memory();
            let sources = Sources {
                keys: &self.keys,
                node_ids: &memory.node_ids,
                template_status: self.infrastructure.status(family),
                default_architecture: &self.settings.default_architecture,
                is_named: memory.named.contains(&family.id),
            };
            groups.extend(group::describe(family, &sources, &mut notes));
            all_notes.extend(notes.iter().map(|note| format!("{}: {note}", family.id)));
        }
        (groups, all_notes)
    }

    /// Asks the workload cluster about the Machines that have joined and state no provider ID.
    async fn learn_node_ids(&self, session: &Session, family: &Family) -> Result<()> {
        let Some(nodes) = &session.nodes else {
            return Ok(());
        };
        for machine in &family.machines {
            let (None, Some(name)) = (members::provider_id(machine), members::node_name(machine))
            else {
                continue;
            };
            if self.memory().node_ids.contains_key(uid(machine)) {
                continue;
            }
            let node = nodes.get_opt(name).await;
            let node = node.map_err(|error| read_error(&format!("reading Node {name}"), &error))?;
            if let Some(id) = node.and_then(|node| node.spec?.provider_id) {
                self.memory().node_ids.insert(uid(machine).to_owned(), id);
            }
        }
        Ok(())
    }

    pub(super) fn log_once(&self, notes: HashSet<String>) {
        let warnings = &self.memory().warnings;
        for note in notes {
            warnings.warn(note);
        }
        warnings.forget_resolved();
    }
}
