//! The calls that change the cloud.

use scalewright_proto::externalgrpc::ExternalGrpcNode;
use tonic::Status;

use super::{Cloud, MAX_SIZE, Provider, Quirk::*};

impl Provider {
    pub fn target(&self, cloud: &Cloud, group: &str) -> i32 {
        if self.has(ZeroUntilRefresh) && cloud.refreshes == 0 {
            return 0;
        }
        cloud.members(group).len() as i32 + if group == "web" { cloud.skew.0 } else { 0 }
    }

    fn provision(&self, cloud: &mut Cloud, group: &str, count: i32) {
        for _ in 0..count {
            let sold_out = self.has(WrongImage)
                || (self.has(WebSoldOut) && group == "web")
                || (self.has(OneInStock) && cloud.machines.iter().any(|machine| !machine.sold_out));
            cloud.created += u32::from(!sold_out);
            cloud.add(group, if self.has(SlowBoots) { 6 } else { 2 }, sold_out);
        }
    }

    fn kill_newest(&self, cloud: &mut Cloud, group: &str) {
        if let Some(index) = cloud
            .machines
            .iter()
            .rposition(|machine| machine.group == group)
        {
            cloud.machines.remove(index);
        }
    }

    pub fn increase(&self, group: &str, delta: i32) -> Result<(), Status> {
        let cloud = &mut *self.cloud();
        if delta <= 0 || (self.target(cloud, group) + delta > MAX_SIZE && !self.has(NoMaximum)) {
            return Err(Status::invalid_argument("bad delta"));
        }
        if self.has(RefusesWhenOut) {
            return Err(Status::resource_exhausted("out of stock"));
        }
        self.provision(
            cloud,
            group,
            if self.has(DoublesIncreases) {
                2 * delta
            } else {
                delta
            },
        );
        if self.has(LateTarget) && group == "web" {
            cloud.skew = (-delta, 1);
        }
        if self.has(StaleRefresh) && group == "web" {
            cloud.coming_skew = -delta;
        }
        Ok(())
    }

    pub fn decrease(&self, group: &str, delta: i32) -> Result<(), Status> {
        let cloud = &mut *self.cloud();
        let unfulfilled = cloud
            .members(group)
            .iter()
            .filter(|machine| machine.sold_out)
            .count() as i32;
        if delta > 0 && self.has(DecreaseGrows) {
            self.provision(cloud, group, delta);
        } else if delta >= 0 || (-delta > unfulfilled && !self.has(DecreaseKills)) {
            return Err(Status::failed_precondition("bad delta"));
        }
        for _ in delta..0 {
            self.kill_newest(cloud, group);
        }
        Ok(())
    }

    pub fn delete(
        &self,
        group: &str,
        nodes: &[ExternalGrpcNode],
        overlaps: bool,
    ) -> Result<(), Status> {
        let cloud = &mut *self.cloud();
        cloud
            .named_in_deletes
            .extend(nodes.iter().map(|node| node.provider_id.clone()));
        if self.has(MayNotDelete) {
            return Err(Status::permission_denied("the token may not delete"));
        }
        let is_real = |node: &ExternalGrpcNode| node.provider_id.starts_with("test://");
        let tries = cloud.named_in_deletes.len();
        if self.has(UnavailableForFirstDelete) && tries < 9 && nodes.iter().any(is_real) {
            return Err(Status::unavailable("just started"));
        }
        let is_known = |node: &&ExternalGrpcNode| {
            let mut machines = cloud
                .machines
                .iter()
                .filter(|machine| machine.group == group || self.has(IgnoresGroup));
            let is_member = machines.any(|machine| self.id(machine) == node.provider_id);
            let is_repeat = cloud.deleted.contains(&node.provider_id) && !self.has(RefusesRepeats);
            (is_member || is_repeat) && !(self.has(NeedsLabelsToDelete) && node.labels.is_empty())
        };
        let known: Vec<_> = nodes.iter().take_while(is_known).collect();
        let is_whole = known.len() == nodes.len();
        for node in known
            .into_iter()
            .filter(|_| is_whole || self.has(HalfBatches))
        {
            let is_unregistered = node.annotations.values().any(|it| it == "unregistered");
            cloud.never_joined +=
                usize::from(is_unregistered && !cloud.joined.contains(&node.provider_id));
            self.delete_one(cloud, group, &node.provider_id, overlaps);
        }
        if is_whole {
            Ok(())
        } else {
            Err(Status::not_found("not a member"))
        }
    }

    fn delete_one(&self, cloud: &mut Cloud, group: &str, id: &str, overlaps: bool) {
        let is_repeat = cloud.deleted.iter().any(|deleted| deleted == id);
        cloud.deleted.push(id.to_owned());
        if self.has(DeletesNewest) || (is_repeat && self.has(ShrinksOnRepeat)) {
            if !is_repeat || self.has(ShrinksOnRepeat) {
                self.kill_newest(cloud, group);
            }
            return;
        }
        if self.has(SlowDeletions) || self.has(NeverFinishesDeleting) {
            let goes_at = if self.has(SlowDeletions) {
                cloud.refreshes + 5
            } else {
                u32::MAX
            };
            let named = cloud
                .machines
                .iter()
                .filter(|machine| self.id(machine) == id);
            cloud
                .departing
                .extend(named.map(|machine| (machine.clone(), goes_at)));
        }
        cloud.machines.retain(|machine| self.id(machine) != id);
        if !is_repeat && (self.has(ReplacesDeleted) || (overlaps && self.has(LosesUpdates))) {
            self.provision(cloud, group, 1);
        }
        if !is_repeat && self.has(LateDeleteTarget) && group == "web" {
            cloud.skew = (1, 1);
        }
    }

    pub fn pass_time(&self, cloud: &mut Cloud) {
        cloud.refreshes += 1;
        cloud
            .departing
            .retain(|(_, goes_at)| *goes_at > cloud.refreshes);
        for machine in &mut cloud.machines {
            machine.boots_in = machine.boots_in.saturating_sub(1);
        }
        let all_run = cloud.machines.iter().all(|machine| machine.boots_in == 0);
        if self.has(ShowsAnExtraMachine) && cloud.numbers == 3 && all_run {
            cloud.add("web", 0, false);
        }
        let is_other_scalers_turn =
            (self.has(OtherScalerDuringBoot) && cloud.numbers == 3 && all_run)
                || (self.has(OtherScalerAfterDelete) && cloud.deleted.len() > 1);
        if is_other_scalers_turn && cloud.other_scalers_machine.is_none() {
            cloud.add("web", 3, false);
            cloud.other_scalers_machine = Some(cloud.numbers);
        }
        cloud.skew = match (std::mem::take(&mut cloud.coming_skew), cloud.skew) {
            (0, (skew, lasts @ 2..)) => (skew, lasts - 1),
            (skew, _) => (skew, 1),
        };
    }

    /// Grows and shrinks both groups between the check's calls.
    pub fn play_autoscaler(&self, cloud: &mut Cloud) {
        let group = super::GROUPS[cloud.calls.len() / 7 % 2];
        match (cloud.calls.len() % 3, cloud.members(group).first()) {
            (0, _) => cloud.add(group, 3, false),
            (1, Some(oldest)) if cloud.machines.len() > 3 => cloud
                .machines
                .retain(|machine| machine.number != oldest.number),
            _ => self.pass_time(cloud),
        }
    }
}
