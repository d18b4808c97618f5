//! Whether each write came from the holder of the right Lease, and went to the right account.

use std::collections::HashMap;

use scalewright_sim::{Machine, Write};

use super::{Record, mark};

/// An autoscaler. The provider has one Lease for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// Owns the groups' machines.
    ClusterAutoscaler,
    /// Owns the claims' machines.
    Karpenter,
}

impl Owner {
    /// Both.
    pub const ALL: [Self; 2] = [Self::ClusterAutoscaler, Self::Karpenter];
}

#[derive(Debug, Default)]
pub(super) struct Writers {
    /// Each change of holder, in the API server's order.
    holders: HashMap<Owner, Vec<(f64, Option<String>)>>,
    /// With the name of the process that sent each.
    writes: Vec<(String, Write)>,
    swapped_accounts: Vec<String>,
}

impl Record {
    /// Notes which process the API server names as a Lease's holder from now on.
    pub fn lease_passed(&mut self, owner: Owner, holder: Option<&str>, at: f64) {
        let holders = self.writers.holders.entry(owner).or_default();
        holders.push((at, holder.map(str::to_owned)));
    }

    /// Notes the writes that the cloud has had from one process.
    pub fn wrote(&mut self, process: &str, writes: Vec<Write>) {
        let signed = writes.into_iter().map(|write| (process.to_owned(), write));
        self.writers.writes.extend(signed);
    }

    /// Notes an account that only swapped credentials lead to.
    pub fn forbade(&mut self, account: &str) {
        self.writers.swapped_accounts.push(account.to_owned());
    }
}

impl Writers {
    pub(super) fn in_swapped_accounts(&self) -> Vec<String> {
        let is_swapped = |account| self.swapped_accounts.contains(account);
        let writes = self.writes.iter();
        let astray = writes.filter(|(_, write)| write.account.as_ref().is_some_and(is_swapped));
        astray.map(describe).collect()
    }

    /// A Lease has one holder at a time, so two writers would mean a write without it.
    pub(super) fn without_lease(&self, all: &[&Machine]) -> Vec<String> {
        let mut machines = HashMap::new();
        for machine in all {
            machines.extend([&machine.id, &machine.name].map(|key| (key.as_str(), *machine)));
        }
        let is_unlawful = |(process, write): &&(String, Write)| {
            let holds = |owner| self.holder(owner, write.at) == Some(process);
            !owner_of(write, &machines).map_or_else(|| Owner::ALL.into_iter().any(holds), holds)
        };
        let unlawful = self.writes.iter().filter(is_unlawful);
        unlawful.map(describe).collect()
    }

    fn holder(&self, owner: Owner, at: f64) -> Option<&String> {
        let mut changes = self.holders.get(&owner)?.iter();
        changes.rfind(|(from, _)| *from <= at)?.1.as_ref()
    }
}

/// By the marks that a write sets, or those of the machine that it names.
fn owner_of(write: &Write, machines: &HashMap<&str, &Machine>) -> Option<Owner> {
    let named = write
        .path
        .rsplit('/')
        .next()
        .and_then(|it| machines.get(it));
    let has_mark = |name| {
        write.body.contains(&format!("scalewright-{name}"))
            || named.is_some_and(|machine| mark(machine, name).is_some())
    };
    if write.route.starts_with("instanceGroupManagers.") || has_mark("group") {
        return Some(Owner::ClusterAutoscaler);
    }
    has_mark("claim").then_some(Owner::Karpenter)
}

fn describe(
    (
        process,
        Write {
            at, route, path, ..
        },
    ): &(String, Write),
) -> String {
    format!("{process} sent {route} to {path} at {at:.3}")
}
