//! The provider's processes: the one that holds the Leases, and at times a standby.

use std::{mem, rc::Rc};

use anyhow::{Context, Result};
use fastrand::Rng;
use scalewright_e2e::soak::plan::LeaseEnding;

use crate::{
    connection::{Connection, Shared},
    fault::Fault,
    leases::Leases,
    program::{Program, Replica},
    setup::Access,
};

/// While there is a standby, one call in this many goes to it.
const CALLS_PER_STANDBY_CALL: u8 = 4;

pub struct Replicas<'a> {
    program: Program,
    leases: &'a Leases,
    shared: Rc<Shared>,
    holder: Replica,
    standby: Option<Replica>,
    is_swapped: bool,
    is_partitioned: bool,
}

impl<'a> Replicas<'a> {
    pub async fn start(
        mut program: Program,
        leases: &'a Leases,
        shared: &Rc<Shared>,
    ) -> Result<Self> {
        shared.note(|record, now| record.started(now));
        let mut replicas = Self {
            holder: program
                .start(&shared.sim, &Access::own(&shared.sim))
                .await?,
            program,
            leases,
            shared: shared.clone(),
            standby: None,
            is_swapped: false,
            is_partitioned: false,
        };
        replicas.wait_for_holder().await?;
        Ok(replicas)
    }

    pub fn check_alive(&mut self) -> Result<()> {
        let mut all = self.standby.iter_mut().chain([&mut self.holder]);
        all.try_for_each(|replica| replica.process.check_alive())
    }

    /// The connection to the holder.
    pub fn connection(&self) -> Connection {
        let faults = [
            (self.is_swapped, Fault::SwappedAccount),
            (self.holder.proxy.is_cut(), Fault::UnreachableApiServer),
            (self.is_partitioned, Fault::Partition),
        ];
        let faults = faults
            .into_iter()
            .filter_map(|(is_on, it)| is_on.then_some(it));
        self.connection_to(&self.holder, faults.collect())
    }

    /// The connection to either process.
    pub fn some_connection(&self, rng: &mut Rng) -> Connection {
        match (rng.u8(..CALLS_PER_STANDBY_CALL), &self.standby) {
            (0, Some(standby)) => self.connection_to(standby, vec![Fault::SecondProcess]),
            _ => self.connection(),
        }
    }

    fn connection_to(&self, replica: &Replica, faults: Vec<Fault>) -> Connection {
        Connection {
            channel: replica.channel.clone(),
            shared: self.shared.clone(),
            faults,
        }
    }

    pub fn swap(&mut self, is_on: bool) -> Result<()> {
        self.is_swapped = is_on;
        if is_on {
            self.shared.count(Fault::SwappedAccount);
        }
        let mut all = self.standby.iter().chain([&self.holder]);
        all.try_for_each(|replica| self.program.configure(replica, &self.access()))
    }

    fn access(&self) -> Access {
        if self.is_swapped {
            return self.shared.swapped.clone();
        }
        Access::own(&self.shared.sim)
    }

    pub fn cut(&self, is_on: bool) {
        if is_on && !self.holder.proxy.is_cut() {
            self.shared.count(Fault::UnreachableApiServer);
        }
        self.holder.proxy.set_cut(is_on || self.is_partitioned);
    }

    pub async fn add_standby(&mut self) -> Result<()> {
        // A slow start must not turn a brief cut into a partition.
        self.cut(false);
        let standby = self.start_process().await?;
        self.standby = Some(standby);
        self.wait_for_first_list().await?;
        self.shared.count(Fault::SecondProcess);
        Ok(())
    }

    pub fn partition(&mut self) {
        self.is_partitioned = true;
        self.holder.proxy.set_cut(true);
        self.shared.count(Fault::Partition);
    }

    /// Ends a partition. The old holder lives on, as the standby.
    pub async fn hand_over(&mut self) -> Result<()> {
        let standby = (self.standby.as_mut()).context("a partition needs a standby")?;
        mem::swap(&mut self.holder, standby);
        self.is_partitioned = false;
        self.wait_for_holder().await?;
        self.standby.iter().for_each(|old| old.proxy.set_cut(false));
        Ok(())
    }

    pub async fn kill(&mut self) -> Result<()> {
        self.holder.kill().await
    }

    /// Puts the standby, or else a new process, in the place of the holder that was killed.
    pub async fn replace(&mut self, ending: LeaseEnding) -> Result<()> {
        self.shared.note(|record, now| record.started(now));
        match ending {
            LeaseEnding::Cleared => self.leases.clear().await?,
            LeaseEnding::LeftToExpire => self.shared.count(Fault::ExpiredLease),
        }
        let next = match self.standby.take() {
            Some(standby) => standby,
            None => self.start_process().await?,
        };
        record_writes(mem::replace(&mut self.holder, next), &self.shared);
        self.wait_for_holder().await
    }

    pub async fn stop(self) -> Result<()> {
        for mut replica in self.standby.into_iter().chain([self.holder]) {
            replica.kill().await?;
            record_writes(replica, &self.shared);
        }
        Ok(())
    }

    async fn start_process(&mut self) -> Result<Replica> {
        let access = self.access();
        self.program.start(&self.shared.sim, &access).await
    }

    /// The plan waits for this, since no real cloud changes its page size in the middle of the
    /// catalog. A process that starts in the wrong account cannot list until that is put right.
    async fn wait_for_first_list(&mut self) -> Result<()> {
        loop {
            let is_swapped = self.is_swapped;
            let outcome = |log: &str| {
                let has_listed = log.contains("INFO serving group");
                let is_stuck = is_swapped && Fault::SwappedAccount.explains(log);
                (has_listed || is_stuck).then_some(has_listed)
            };
            let newest = self.standby.as_mut().unwrap_or(&mut self.holder);
            if newest.process.wait_for("a first list", outcome).await? {
                return Ok(());
            }
            self.swap(false)?;
        }
    }

    async fn wait_for_holder(&mut self) -> Result<()> {
        self.wait_for_first_list().await?;
        let (leases, name) = (self.leases, self.holder.name.clone());
        let is_ready = |log: &str| log.lines().any(|it| it.ends_with("INFO ready"));
        let serves = |log: &str| (leases.are_held_by(&name) && is_ready(log)).then_some(());
        self.holder.process.wait_for("the Leases", serves).await
    }
}

fn record_writes(replica: Replica, shared: &Shared) {
    let name = replica.name.clone();
    shared.note(|record, _| record.wrote(&name, replica.into_writes()));
}
