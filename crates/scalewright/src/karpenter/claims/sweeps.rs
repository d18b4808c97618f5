//! Cleans up after Karpenter's machines, in each account that the bridge lists.

use std::sync::{Arc, Weak};

use tokio::time::{Instant, sleep};

use super::{Claims, Class, connection::Connection};
use crate::{
    Machines,
    cloud::leftovers::{LISTS_PER_SWEEP, Sweeper},
};

/// After the last list, for the machines of a class that has been deleted.
const MORE_SWEEPS: u32 = 3;

impl<M: Machines> Claims<M> {
    pub(super) fn keep_sweeping(&self, connection: &Arc<Connection<M>>, class: &Class) {
        let time = connection.setup.pacing.list_interval * LISTS_PER_SWEEP * MORE_SWEEPS;
        let last_wish = connection.sweep_until.lock().replace(Instant::now() + time);
        if last_wish.is_none() {
            let uid = self.writer.cluster.uid().unwrap_or(&class.cluster_uid);
            self.tasks
                .spawn(sweep(Arc::downgrade(connection), uid.to_owned()));
        }
    }
}

async fn sweep<M: Machines>(connection: Weak<Connection<M>>, cluster_uid: String) {
    let mut sweeper = Sweeper::default();
    while let Some(connection) = connection.upgrade() {
        let is_over = |until: &mut Instant| *until <= Instant::now();
        if connection.sweep_until.lock().take_if(is_over).is_some() {
            return;
        }
        let account = connection.account.clone();
        drop(connection);
        sweeper.sweep_if_due(&account, Some(&cluster_uid)).await;
        sleep(account.pacing().list_interval).await;
    }
}
