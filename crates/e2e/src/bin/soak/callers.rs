//! Hands each operation of the plan to one of the callers. Each sends exactly one call.

use fastrand::Rng;
use scalewright_e2e::soak::plan::Operation;
use scalewright_proto::karpenter::Credentials;

use crate::{
    autoscaler::{self, Group},
    connection::{Connection, pick},
    fault::Fault,
    karpenter::Pool,
    setup::{FOREIGN_CLAIM, SECOND_CLUSTER_UID, SecondClusterMachine},
};

pub struct Callers {
    pub groups: [Group; 2],
    pub pools: [Pool; 2],
    pub second_cluster: Vec<SecondClusterMachine>,
    /// Where a Secret can lead to another account.
    pub swapped_secret: Option<Credentials>,
}

impl Callers {
    pub async fn perform(&self, connection: &Connection, operation: Operation, rng: &mut Rng) {
        let side = usize::from(rng.bool());
        let (group, pool) = (&self.groups[side], &self.pools[side]);
        match operation {
            Operation::Refresh => _ = autoscaler::refresh(connection).await,
            Operation::Groups => autoscaler::groups(connection).await,
            Operation::Target => _ = group.target(connection).await,
            Operation::Nodes => _ = group.nodes(connection).await,
            Operation::GroupForNode => group.group_for_node(connection, rng).await,
            Operation::Increase => group.increase(connection, rng).await,
            Operation::Decrease => group.decrease(connection).await,
            Operation::DeleteNodes => group.delete_some(connection, rng).await,
            Operation::DeleteForeignNode => {
                let id = self.foreign_id(connection, 1 - side, rng);
                group.delete_foreign(connection, &id).await;
            }
            Operation::Create => pool.create(connection, rng).await,
            Operation::Delete => pool.delete_some(connection, rng).await,
            Operation::DeleteForeignMachine => {
                let id = self.foreign_id(connection, side, rng);
                pool.send_delete(connection, FOREIGN_CLAIM, &id).await;
            }
            Operation::Get => pool.get(connection, rng).await,
            Operation::List => _ = pool.list(connection).await,
            Operation::Catalog => pool.catalog(connection).await,
            Operation::Validate => pool.validate(connection).await,
            Operation::Drift => pool.check_drift(connection, rng).await,
            Operation::IncreaseTooFar => group.increase_too_far(connection).await,
            Operation::DeleteInSecondCluster => {
                self.delete_in_second_cluster(connection, pool, rng).await
            }
            Operation::CallAsSecondCluster => self.call_as_second_cluster(connection, rng).await,
            Operation::CreateWithSwappedSecret => {
                self.create_with_swapped_secret(connection, rng).await
            }
        }
    }

    /// Our own autoscalers take the second cluster's machine for one that never joined.
    async fn delete_in_second_cluster(&self, connection: &Connection, pool: &Pool, rng: &mut Rng) {
        let connection = &connection.provoking(Fault::SecondCluster);
        let Some(SecondClusterMachine { provider_id, group }) = pick(rng, &self.second_cluster)
        else {
            return;
        };
        if rng.u8(..4) == 0 {
            pool.send_delete(connection, FOREIGN_CLAIM, provider_id)
                .await;
        } else {
            let group = Group::new(group);
            group.delete_unregistered(connection, provider_id).await;
        }
    }

    /// The second cluster's Karpenter calls our provider in place of its own.
    async fn call_as_second_cluster(&self, connection: &Connection, rng: &mut Rng) {
        let connection = &connection.provoking(Fault::SecondCluster);
        let pool = self.pools[0].with_class(|class| class.cluster_uid = SECOND_CLUSTER_UID.into());
        match self.second_cluster.first().filter(|_| rng.bool()) {
            Some(claim) => {
                _ = pool
                    .send_delete(connection, FOREIGN_CLAIM, &claim.provider_id)
                    .await
            }
            None => pool.create(connection, rng).await,
        }
    }

    async fn create_with_swapped_secret(&self, connection: &Connection, rng: &mut Rng) {
        let [_, tenant] = &self.pools;
        let Some(secret) = self.swapped_secret.clone() else {
            return tenant.check_drift(connection, rng).await;
        };
        let pool = tenant.with_class(|class| class.credentials = Some(secret));
        let connection = connection.provoking(Fault::SwappedSecret);
        pool.create(&connection, rng).await;
    }

    /// A foreign machine, or one that belongs to this side's group or to one of its claims.
    fn foreign_id(&self, connection: &Connection, side: usize, rng: &mut Rng) -> String {
        let neighbour = match rng.u8(..4) {
            0 => self.groups[side].some_id(rng),
            1 => (self.pools[side].some_machine(rng)).map(|machine| machine.provider_id),
            _ => None,
        };
        let foreign = || pick(rng, &connection.shared.foreign).cloned();
        neighbour.or_else(foreign).unwrap_or_default()
    }

    /// Deletes all that the provider shows. Returns whether it showed nothing.
    pub async fn empty(&self, connection: &Connection) -> bool {
        let mut was_empty = autoscaler::refresh(connection).await;
        for (group, pool) in self.groups.iter().zip(&self.pools) {
            was_empty &= group.empty(connection).await;
            was_empty &= pool.empty(connection).await;
        }
        was_empty
    }
}
