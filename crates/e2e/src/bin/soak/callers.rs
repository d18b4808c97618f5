//! Hands each operation of the plan to one of the callers. Each sends exactly one call.

use fastrand::Rng;
use scalewright_proto::karpenter::Credentials;

use super::{
    autoscaler::{self, Group},
    fault::Fault,
    karpenter::Pool,
    line::{Line, pick},
    plan::Operation,
    stage::{FOREIGN_CLAIM, NAMESAKE_UID, Namesake},
};

pub struct Callers {
    pub groups: [Group; 2],
    pub pools: [Pool; 2],
    pub namesakes: Vec<Namesake>,
    /// Where a Secret can lead to another account.
    pub swapped_secret: Option<Credentials>,
}

impl Callers {
    pub async fn perform(&self, line: &Line, operation: Operation, rng: &mut Rng) {
        let side = usize::from(rng.bool());
        let (group, pool) = (&self.groups[side], &self.pools[side]);
        match operation {
            Operation::Refresh => _ = autoscaler::refresh(line).await,
            Operation::Groups => autoscaler::groups(line).await,
            Operation::Target => _ = group.target(line).await,
            Operation::Nodes => _ = group.nodes(line).await,
            Operation::GroupForNode => group.group_for_node(line, rng).await,
            Operation::Increase => group.increase(line, rng).await,
            Operation::Decrease => group.decrease(line).await,
            Operation::DeleteNodes => group.delete_some(line, rng).await,
            Operation::DeleteStrangeNode => {
                let id = self.stranger(line, 1 - side, rng);
                group.delete_stranger(line, &id).await;
            }
            Operation::Create => pool.create(line, rng).await,
            Operation::Delete => pool.delete_some(line, rng).await,
            Operation::DeleteStrangeMachine => {
                let id = self.stranger(line, side, rng);
                pool.send_delete(line, FOREIGN_CLAIM, &id).await;
            }
            Operation::Get => pool.get(line, rng).await,
            Operation::List => _ = pool.list(line).await,
            Operation::Catalog => pool.catalog(line).await,
            Operation::Validate => pool.validate(line).await,
            Operation::Drift => pool.check_drift(line, rng).await,
            Operation::IncreaseTooFar => group.increase_too_far(line).await,
            Operation::DeleteNamesake => self.delete_namesake(line, pool, rng).await,
            Operation::CallAsNamesake => self.call_as_namesake(line, rng).await,
            Operation::CreateWithSwappedSecret => self.create_with_swapped_secret(line, rng).await,
        }
    }

    /// Our own autoscalers take the second cluster's machine for one that never joined.
    async fn delete_namesake(&self, line: &Line, pool: &Pool, rng: &mut Rng) {
        let line = &line.provoking(Fault::SecondCluster);
        let Some(Namesake { provider_id, group }) = pick(rng, &self.namesakes) else {
            return;
        };
        if rng.u8(..4) == 0 {
            pool.send_delete(line, FOREIGN_CLAIM, provider_id).await;
        } else {
            let group = Group::new(group);
            group.delete_unregistered(line, provider_id).await;
        }
    }

    /// The second cluster's Karpenter calls our provider in place of its own.
    async fn call_as_namesake(&self, line: &Line, rng: &mut Rng) {
        let line = &line.provoking(Fault::SecondCluster);
        let pool = self.pools[0].impostor(|class| class.cluster_uid = NAMESAKE_UID.into());
        match self.namesakes.first().filter(|_| rng.bool()) {
            Some(claim) => {
                _ = pool
                    .send_delete(line, FOREIGN_CLAIM, &claim.provider_id)
                    .await
            }
            None => pool.create(line, rng).await,
        }
    }

    async fn create_with_swapped_secret(&self, line: &Line, rng: &mut Rng) {
        let [_, tenant] = &self.pools;
        let Some(secret) = self.swapped_secret.clone() else {
            return tenant.check_drift(line, rng).await;
        };
        let pool = tenant.impostor(|class| class.credentials = Some(secret));
        let line = line.provoking(Fault::SwappedSecret);
        pool.create(&line, rng).await;
    }

    /// A foreign machine, or one that belongs to this side's group or to one of its claims.
    fn stranger(&self, line: &Line, side: usize, rng: &mut Rng) -> String {
        let neighbour = match rng.u8(..4) {
            0 => self.groups[side].some_id(rng),
            1 => (self.pools[side].some_machine(rng)).map(|machine| machine.provider_id),
            _ => None,
        };
        let foreign = || pick(rng, &line.shared.foreign).cloned();
        neighbour.or_else(foreign).unwrap_or_default()
    }

    /// Deletes all that the provider shows. Returns whether it showed nothing.
    pub async fn empty(&self, line: &Line) -> bool {
        let mut was_empty = autoscaler::refresh(line).await;
        for (group, pool) in self.groups.iter().zip(&self.pools) {
            was_empty &= group.empty(line).await;
            was_empty &= pool.empty(line).await;
        }
        was_empty
    }
}
