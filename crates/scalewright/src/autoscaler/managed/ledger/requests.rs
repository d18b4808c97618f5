//! From a call to the writes that it needs. The target moves at once.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use tokio::time::Instant;

use super::{GroupLedger, Leaving, Write, by_any_id, may_remove};
use crate::{
    Error, ErrorKind, Result,
    autoscaler::{
        Group, NodeToDelete, Reason, Status, group::check_decrease, snapshot::parse_placeholder,
    },
};

impl GroupLedger {
    pub fn increase(&mut self, group: &Group, count: u32) -> Result<Vec<Write>> {
        group.check_increase(self.target(), count)?;
        self.unfinished += i64::from(count);
        Ok(self.open(vec![Write::Grow(count)]))
    }

    pub fn decrease(&mut self, count: u32) -> Result<Vec<Write>> {
        if let Some(left) = self.refused.len().checked_sub(count as usize) {
            self.refused.truncate(left);
            return Ok(Vec::new());
        }
        let with_machine = self
            .staying(&self.shown)
            .filter(|member| member.has_machine)
            .count();
        check_decrease(
            &self.shown.id,
            (self.cloud_target() as usize).saturating_sub(with_machine),
            count,
        )?;
        self.unfinished -= i64::from(count);
        Ok(self.open(vec![Write::Cancel(count, Vec::new())]))
    }

    /// Checks the whole batch, then lowers the target.
    pub fn delete(
        &mut self,
        group: &Group,
        nodes: &[NodeToDelete],
        lag: Duration,
        now: Instant,
        patience: Duration,
    ) -> Result<Vec<Write>> {
        let members = by_any_id(&self.shown);
        let (mut named, mut working) = (BTreeMap::new(), 0);
        for node in nodes {
            let is_placeholder =
                parse_placeholder(&node.id).is_some_and(|(owner, _)| owner == group.id);
            if is_placeholder || self.leaving.contains_key(&node.id) {
                continue;
            }
            let member = members
                .get(&node.id)
                .ok_or_else(|| group.stranger(&node.id))?;
            if !may_remove(member, node) || self.leaving.contains_key(&member.id) {
                continue;
            }
            let by_its_id = NodeToDelete {
                id: member.id.clone(),
                ..node.clone()
            };
            if named.insert(&member.id, by_its_id).is_none() {
                working += u32::from(
                    node.reason == Reason::ScaleDown
                        && Status::from(&member.state) == Status::Running,
                );
            }
        }
        group.check_delete(self.target(), working)?;
        // An OK now would be a promise that a stop could break.
        if !named.is_empty() && self.readable_at().is_some_and(|at| at > now + patience) {
            let problem = format!(
                "the cloud's reads of group {} may not show its last change yet, so nothing is \
                 removed until `listLag` has passed",
                group.id
            );
            return Err(Error::new(ErrorKind::Unavailable, problem));
        }

        for node in nodes {
            let id = members.get(&node.id).map_or(&node.id, |member| &member.id);
            if let Some(leaving) = self.leaving.get_mut(id) {
                leaving.binding = true;
            }
        }
        let mut writes = Vec::new();
        if !named.is_empty() {
            let leaving = named.keys().map(|id| {
                (
                    (*id).clone(),
                    Leaving {
                        finished: false,
                        in_base: true,
                        visible_at: Some(now + lag),
                        binding: false,
                    },
                )
            });
            self.leaving.extend(leaving);
            writes.push(Write::Remove(named.into_values().collect()));
        }
        // A placeholder that is no longer listed has become a member, and removes nothing.
        let doomed: HashSet<_> = nodes.iter().map(|node| &node.id).collect();
        self.refused.retain(|failed| !doomed.contains(&failed.id));
        let unlisted: Vec<_> = self
            .placeholders
            .extract_if(.., |id| doomed.contains(id))
            .collect();
        if let Ok(count @ 1..) = u32::try_from(unlisted.len()) {
            self.unfinished -= i64::from(count);
            writes.push(Write::Cancel(count, unlisted));
        }
        Ok(self.open(writes))
    }

    fn open(&mut self, writes: Vec<Write>) -> Vec<Write> {
        self.open_writes += writes.len();
        writes
    }
}
