//! Keeps one guest for each running machine that the simulator has and the provider lists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use scalewright_client::text::count;
use scalewright_sim::{Machine, State};
use tokio::time::sleep;

use super::boot::Guest;
use super::hardware::Promise;
use super::nodes::Nodes;
use super::qemu::Launcher;
use super::{Guests, ReadInventory, Seen, user_data};
use crate::state::{Shared, TICK};
use crate::{Lab, Provider};

/// Each takes a core while it boots, and more than a gigabyte.
const MOST_GUESTS: usize = 3;

pub struct Hypervisor {
    inventory: ReadInventory,
    launcher: Launcher,
    provider: Provider,
    nodes: Nodes,
    shared: Arc<Shared>,
    /// By the simulator's provider ID.
    guests: BTreeMap<String, Guest>,
    /// The provider IDs of the machines that get no guest.
    refused: BTreeSet<String>,
    first_failure: Option<String>,
}

impl Hypervisor {
    pub fn new(lab: &Lab, guests: Guests) -> Self {
        Self {
            inventory: guests.inventory.clone(),
            launcher: Launcher::new(guests, lab.cluster()),
            provider: lab.provider.clone(),
            nodes: Nodes::new(lab.cluster().client(), lab.shared.clone()),
            shared: lab.shared.clone(),
            guests: BTreeMap::new(),
            refused: BTreeSet::new(),
            first_failure: None,
        }
    }

    pub async fn run(mut self) {
        let shared = self.shared.clone();
        loop {
            let inventory = (self.inventory)();
            let running = inventory.machines.iter();
            let running: Vec<_> = running.filter(|it| it.state == State::Running).collect();
            self.guests
                .retain(|id, _| running.iter().any(|it| it.provider_id == *id));
            shared.report("start a guest", self.start_guests(&running).await);

            shared.report("list the Nodes", self.nodes.refresh().await);
            shared.report("remove a Node", self.nodes.remove(&inventory.deleted).await);
            self.follow_boots().await;
            shared.state.lock().guests = Some(self.seen());
            sleep(TICK * 2).await;
        }
    }

    async fn start_guests(&mut self, running: &[&Machine]) -> Result<()> {
        for machine in running {
            let id = &machine.provider_id;
            if self.guests.contains_key(id) || self.refused.contains(id) {
                continue;
            }
            let Some(machine) = &self.as_listed(machine) else {
                continue;
            };
            let promise = Promise::of(&machine.provider_id, &self.provider, &self.shared);
            let Some(promise) = promise.await? else {
                continue;
            };
            if self.guests.len() >= MOST_GUESTS {
                return Err(anyhow!(
                    "{MOST_GUESTS} are running, so further machines wait"
                ));
            }
            match self.start_guest(machine, &promise) {
                Ok(guest) => drop(self.guests.insert(id.clone(), guest)),
                Err(cause) => {
                    self.refused.insert(id.clone());
                    self.fail(&machine.name, &cause);
                }
            }
        }
        Ok(())
    }

    /// The machine under the ID that the provider lists. That may have a scheme of the provider's
    /// own, such as `acme://`, in place of the simulated cloud's.
    fn as_listed(&self, machine: &Machine) -> Option<Machine> {
        let (_, path) = machine.provider_id.split_once("://")?;
        let state = self.shared.state.lock();
        let in_groups = state.groups.iter().flat_map(|group| &group.machines);
        let claimed = state.karpenter.machines().map(|it| &it.provider_id);
        let mut ids = in_groups.map(|it| &it.id).chain(claimed);
        let id = ids.find(|id| id.split_once("://").is_some_and(|(_, own)| own == path))?;
        let mut listed = machine.clone();
        listed.provider_id.clone_from(id);
        Some(listed)
    }

    fn start_guest(&self, machine: &Machine, promise: &Promise) -> Result<Guest> {
        let (user_data, size) = (user_data::read(&machine.metadata)?, promise.hardware()?);
        let emulator = self.launcher.start(machine, user_data, &size)?;
        self.shared.recorder.note(format!(
            "guest {} is booting, with {} and {} MiB",
            machine.name,
            count(size.cpus, "CPU"),
            size.mebibytes
        ));
        let (tokens, shared) = (user_data::tokens(user_data), self.shared.clone());
        Ok(Guest::new(machine.clone(), emulator, tokens, shared))
    }

    async fn follow_boots(&mut self) {
        let mut failures = Vec::new();
        for guest in self.guests.values_mut() {
            if let Err(cause) = guest.follow(self.nodes.of(&guest.machine)).await {
                failures.push((guest.machine.name.clone(), cause));
            }
        }
        for (name, cause) in failures {
            self.fail(&name, &cause);
        }
    }

    fn fail(&mut self, name: &str, cause: &Error) {
        let failure = format!("{name} cannot join: {cause:#}");
        self.shared.recorder.note(&failure);
        self.first_failure.get_or_insert(failure);
    }

    fn seen(&self) -> Seen {
        let folder = |guest: &Guest| {
            let path = guest.emulator.folder.path();
            (guest.machine.provider_id.clone(), path.to_owned())
        };
        Seen {
            folders: self.guests.values().map(folder).collect(),
            is_starting: self.guests.values().any(Guest::is_starting),
            failure: self.first_failure.clone(),
        }
    }
}
