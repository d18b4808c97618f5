//! The members of groups in which nothing is happening, without a request for each group.

use std::collections::HashMap;

use super::{
    MOST_SINGLE_READS, ManagedGroups,
    model::{Group, ManagedInstance},
};
use crate::api::Zone;

impl ManagedGroups {
    /// Fills in `members` where the zone's list of VMs shows just as many as the group wants.
    /// Only lists rely on this. Before a write, the group itself is asked.
    pub(super) async fn add_resting_members(&self, zone: Zone<'_>, groups: &mut [Group]) {
        let mut resting = Vec::from_iter(groups.iter_mut().filter(|group| group.is_at_rest()));
        let mut by_group = HashMap::<String, Vec<ManagedInstance>>::new();
        if resting.iter().filter(|group| group.target() > 0).count() > MOST_SINGLE_READS {
            // If this fails, every group is asked.
            for vm in self.compute.vms(zone).await.unwrap_or_default() {
                let Some(group) = vm.group().map(str::to_owned) else {
                    continue;
                };
                by_group.entry(group).or_default().push(ManagedInstance {
                    name: vm.name,
                    instance_status: vm.status,
                    ..ManagedInstance::default()
                });
            }
        }
        for group in &mut resting {
            let mut members = by_group.remove(&group.name).unwrap_or_default();
            members.sort_by(|a, b| a.name.cmp(&b.name));
            members.dedup_by(|a, b| a.name == b.name);
            group.members = (members.len() == group.target() as usize).then_some(members);
        }
    }
}
