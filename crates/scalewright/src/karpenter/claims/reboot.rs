//! Reboot, for Karpenter's node repair.

use std::sync::Arc;

use tracing::{info, warn};

use super::{Claims, Class, ledger::ClaimKey, lookup::Read};
use crate::{Error, ErrorKind, Machines, Result, State};

/// How a reboot ended, and in which account.
#[derive(Clone)]
pub(crate) enum Reboot {
    Accepted(Arc<str>),
    Gone(Arc<str>),
}

impl<M: Machines> Claims<M> {
    /// The reboot goes on if the caller gives up, and the next call joins it.
    pub async fn reboot(
        self: &Arc<Self>,
        class: Class,
        claim_uid: &str,
        id: &str,
        operation: String,
    ) -> Result<Reboot> {
        if id.is_empty() {
            return Ok(Reboot::Gone(self.get(&class, claim_uid, id).await?.account));
        }
        let (this, key, id) = (self.clone(), class.key(claim_uid), id.to_owned());
        let flight = (key.clone(), id.clone());
        let restart = async move {
            let restarted = this.restart(&class, &key, &id, &operation).await;
            restarted.inspect_err(|error| warn!(%id, "not rebooted: {error}"))
        };
        self.reboots.join(&self.tasks, flight, restart).await
    }

    /// The machine must be ours, as for a delete. Its pods are no obstacle, since they stay.
    async fn restart(
        &self,
        class: &Class,
        key: &ClaimKey,
        id: &str,
        operation: &str,
    ) -> Result<Reboot> {
        self.check_is_our_cluster(class)?;
        let connection = self.connect_settled(class).await?;
        let (entry, machine) = match self.read(&connection, key, id).await? {
            Read::Shown(entry, machine) => (entry, machine),
            Read::Assumed(_) => {
                let problem = format!("the cloud does not show {id} yet");
                return Err(Error::new(ErrorKind::Unavailable, problem));
            }
            Read::Gone(account) => return Ok(Reboot::Gone(account)),
        };
        if entry.last_reboot.as_deref() == Some(operation) {
            return Ok(Reboot::Accepted(entry.account));
        }
        if *entry.state() == State::Deleting {
            let problem = format!("{id} is being deleted");
            return Err(Error::new(ErrorKind::Refused, problem));
        }
        let running = || self.ledger.lock().running(&key.cluster_uid);
        let cluster = &self.writer.cluster;
        cluster.check_reboot(&self.as_deletion(&entry, &machine, &running))?;
        connection.account.reboot(&machine).await?;
        self.ledger.lock().rebooted(key, id, operation);
        info!(%id, "rebooting: Karpenter asked for it");
        Ok(Reboot::Accepted(entry.account))
    }
}
