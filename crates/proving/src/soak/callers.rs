//! Hands each operation of the plan to one of the callers. Each sends exactly one call.

use fastrand::Rng;

use super::{
    autoscaler::{self, Group},
    karpenter::Pool,
    line::{Line, pick},
    plan::Operation,
    stage::FOREIGN_CLAIM,
};

pub struct Callers {
    pub groups: [Group; 2],
    pub pools: [Pool; 2],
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
        }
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
