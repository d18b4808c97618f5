//! The one path by which a single machine is read, created, rebooted or deleted, for either autoscaler.

use super::{account::Account, parts::Partial};
use crate::{Error, ErrorKind, Launch, Machine, Machines, Result, cluster::recheck};

/// How a delete ended. A ledger treats the two failures differently.
pub(crate) enum Deleted {
    /// The cluster needs the machine, or the cloud has asked for a pause.
    NotSent(Error),
    Answered(Result<()>),
}

impl<M: Machines> Account<M> {
    pub async fn list(&self) -> Result<Partial<Machine>> {
        let machines = self.read_list("list", self.cloud().list()).await;
        machines.map_err(|error| error.during("listing machines"))
    }

    pub async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.read("get", self.cloud().get(id)).await
    }

    pub async fn create(&self, launch: &Launch<M::Parameters>) -> Result<Machine> {
        let (pacing, launches) = (self.pacing(), &self.client.launches);
        let create = async {
            launches.keep(&launch.name, pacing.cloud_timeout + pacing.list_lag);
            let answer = self.cloud().create(launch).await;
            launches.keep(&launch.name, pacing.list_lag);
            answer
        };
        let machine = self.write("create", create).await?;
        if machine.id.is_empty() {
            let problem = "the provider's `create` returned an empty provider ID";
            return Err(Error::new(ErrorKind::OutcomeUnknown, problem));
        }
        Ok(machine)
    }

    /// Reboots a machine that has just been read.
    pub async fn reboot(&self, machine: &Machine) -> Result<()> {
        self.check_not_held()?;
        self.write("reboot", self.cloud().reboot(machine)).await
    }

    /// Deletes a machine that has just been read, if `ask_cluster` allows it. The cluster is asked
    /// again if the request has to wait.
    pub async fn delete<F>(&self, machine: &Machine, ask_cluster: impl Fn() -> F) -> Deleted
    where
        F: Future<Output = Result<()>>,
    {
        if let Err(error) = ask_cluster().await.and_then(|()| self.check_not_held()) {
            return Deleted::NotSent(error);
        }
        let delete = self.write("delete", self.cloud().delete(machine));
        Deleted::Answered(match recheck::guard(ask_cluster, delete).await {
            // The next read is the judge of that.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            answer => answer,
        })
    }
}
