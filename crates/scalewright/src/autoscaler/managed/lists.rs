//! Reads the cloud's groups. Absence from a list proves nothing.

use std::collections::{BTreeSet, HashSet};

use tracing::debug;

use super::ManagedGroups;
use crate::{NodeGroup, NodeGroups, Result};

impl<G: NodeGroups> ManagedGroups<G> {
    /// Returns the groups that were read, those that are gone, and the IDs that were asked for.
    pub(super) async fn read_groups(
        &self,
    ) -> Result<(Vec<NodeGroup>, BTreeSet<String>, HashSet<String>)> {
        let (named, frozen, known): (Vec<_>, HashSet<_>, Vec<_>) = {
            let state = self.state.lock();
            let named = state.config.node_groups.iter().map(|it| it.id.clone());
            let frozen = state.frozen().map(|group| group.id.clone());
            let known = state.tracked.iter().map(|(id, tracked)| {
                let discovered = tracked.ledger.latest().bounds.is_some();
                (id.clone(), discovered)
            });
            (named.collect(), frozen.collect(), known.collect())
        };
        let account = self.account();
        let listed = account.read("list", account.cloud().list(&named)).await;
        let mut listed = listed.map_err(|error| error.during("listing groups"))?;
        let named: HashSet<_> = named.into_iter().collect();
        let seen: HashSet<_> = listed.iter().map(|group| group.id.clone()).collect();
        let mut gone = BTreeSet::new();
        for (id, discovered) in known.into_iter().filter(|(id, _)| !seen.contains(id)) {
            let is_kept = named.contains(&id) || frozen.contains(&id);
            if !discovered && !is_kept {
                gone.insert(id);
                continue;
            }
            match account.read("get", account.cloud().get(&id)).await {
                Ok(Some(group)) if group.bounds.is_some() || is_kept => listed.push(group),
                Ok(_) => drop(gone.insert(id)),
                // It may have left our reach too, and must not fail every list.
                Err(error) if frozen.contains(&id) => debug!(%id, "not read: {error}"),
                Err(error) => return Err(error.during(format_args!("reading group {id}"))),
            }
        }
        Ok((listed, gone, named))
    }
}
