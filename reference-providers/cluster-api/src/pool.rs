//! What is special about a MachinePool: its infrastructure provider chooses which Machine goes,
//! and no field says whether that provider honors the `delete-machine` annotation.

use std::collections::HashSet;

use kube::ResourceExt;

use crate::{
    keys::{COUNTED, HONORS_DELETE},
    members::provider_id,
    model::{Family, Kind, Object, is_deleting, uid},
};

impl Family {
    /// The provider IDs of a MachinePool's instances. Other groups have none.
    pub fn pool_ids(&self) -> Vec<&str> {
        let listed = self.object.data["spec"]["providerIDList"].as_array();
        let ids = listed.into_iter().flatten();
        ids.filter_map(|id| id.as_str()).collect()
    }

    /// Whether a pool has yet to act on a decrement that was meant for a particular Machine.
    pub fn awaits_removal(&self) -> bool {
        self.has_surplus() && !self.chosen_and_alive().is_empty()
    }

    /// The chosen Machines that a pool still has, although it has shrunk to its replicas.
    pub fn passed_over(&self) -> Vec<&Object> {
        if self.has_surplus() {
            return Vec::new();
        }
        self.chosen_and_alive()
    }

    /// Why a decrement might remove another Machine than the chosen one, or none.
    pub fn doubt(&self) -> Option<String> {
        if self.kind != Kind::Pool {
            return None;
        }
        if self.annotation(HONORS_DELETE) != Some("true") {
            return Some(format!(
                "its infrastructure provider may remove another Machine than the one chosen; if \
                 it honors the `delete-machine` annotation, annotate the MachinePool with \
                 `{HONORS_DELETE}=true`"
            ));
        }
        let short = || "it has fewer instances than replicas".to_owned();
        self.broken_promise()
            .or_else(|| self.is_short().then(short))
    }

    /// Says so if a pool that was vouched for has passed over a Machine.
    pub fn broken_promise(&self) -> Option<String> {
        let machine = self.passed_over().first()?.name_any();
        Some(format!(
            "it has shrunk and kept the drained Machine {machine}; if its infrastructure provider \
             ignores the `delete-machine` annotation, remove `{HONORS_DELETE}` from the \
             MachinePool, and otherwise remove `{COUNTED}` to try again"
        ))
    }

    fn has_surplus(&self) -> bool {
        self.pool_ids().len() > self.replicas().unwrap_or_default() as usize
    }

    fn is_short(&self) -> bool {
        let counted = self.counted();
        let is_leaving = |machine: &&Object| is_deleting(machine) || counted.contains(uid(machine));
        let leaving = self.listed_machines().filter(is_leaving).count();
        self.pool_ids().len() < leaving + self.replicas().unwrap_or_default() as usize
    }

    fn chosen_and_alive(&self) -> Vec<&Object> {
        let counted = self.counted();
        let chosen = |machine: &&Object| counted.contains(uid(machine)) && !is_deleting(machine);
        self.listed_machines().filter(chosen).collect()
    }

    fn listed_machines(&self) -> impl Iterator<Item = &Object> {
        let ids = HashSet::<_>::from_iter(self.pool_ids());
        let is_listed =
            move |machine: &&Object| provider_id(machine).is_some_and(|id| ids.contains(id));
        self.machines.iter().filter(is_listed)
    }
}
