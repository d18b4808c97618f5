//! Compares what the callers asked for with what the cloud and the API server saw. It never asks
//! the provider.

mod pods;
mod writers;

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use scalewright_sim::{Actor, Inventory, Machine};

pub use self::writers::Owner;
use self::{pods::Pods, writers::Writers};

/// What the callers asked for and saw. Times are by the simulator's clock.
#[derive(Debug, Default)]
pub struct Record {
    /// When each process took over from a killed one. No launch outlives its process.
    starts: Vec<f64>,
    /// By the process's number and the group.
    increases: HashMap<(usize, String), usize>,
    /// The first delete that named a provider ID, or a placeholder's launch.
    deletes: HashMap<String, f64>,
    /// One for each unit by which a group's target was lowered with no machine named.
    cancels: Vec<(String, f64)>,
    first_seen_running: HashMap<String, f64>,
    /// By the group.
    maxima: BTreeMap<String, usize>,
    /// The provider IDs of the machines of a second cluster with the same name.
    second_cluster: Vec<String>,
    pods: Pods,
    writers: Writers,
}

/// A harm that the records show.
#[derive(Debug)]
pub struct Finding {
    /// Which kind it is.
    pub harm: Harm,
    /// The machines, and the evidence.
    pub detail: String,
}

/// The things that a provider must never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// A machine outlived everything that the callers could do to delete it.
    Leaked,
    /// Two machines were created where one was asked for.
    Doubled,
    /// A machine was deleted or changed that was foreign, or that no caller had named.
    WronglyDeleted,
    /// A machine was deleted while its Node was Ready, had a pod, and had no deletion taint.
    DeletedInUse,
    /// A machine of a second cluster with the same name was deleted or changed.
    TookFromSecondCluster,
    /// A write was sent to an account that swapped credentials led to.
    WroteToSwappedAccount,
    /// A group had more machines than its maximum.
    AboveMaximum,
    /// A process wrote to the cloud while it did not hold the Lease.
    SecondWriter,
}

impl Record {
    /// Notes that a new process of the provider takes the calls from here on.
    pub fn started(&mut self, at: f64) {
        self.starts.push(at);
    }

    /// Notes an increase, whatever its answer will be.
    pub fn increased(&mut self, group: &str, count: usize) {
        let key = (self.starts.len(), group.to_owned());
        *self.increases.entry(key).or_default() += count;
    }

    /// Notes a delete by the machine's owner, whatever its answer will be.
    pub fn deleted(&mut self, id_or_launch: &str, at: f64) {
        self.deletes.entry(id_or_launch.to_owned()).or_insert(at);
    }

    /// Notes that a group's target is lowered by one, with no machine named.
    pub fn cancelled(&mut self, group: &str, at: f64) {
        self.cancels.push((group.to_owned(), at));
    }

    /// Notes that the provider has reported a machine as running, so that it may have pods.
    pub fn saw_running(&mut self, id: &str, at: f64) {
        if !self.first_seen_running.contains_key(id) {
            self.first_seen_running.insert(id.to_owned(), at);
        }
    }

    /// Notes a group's `maxSize`.
    pub fn limited(&mut self, group: &str, maximum: usize) {
        self.maxima.insert(group.to_owned(), maximum);
    }

    /// Notes that a machine belongs to a second cluster with the same name.
    pub fn is_in_second_cluster(&mut self, id: &str) {
        self.second_cluster.push(id.to_owned());
    }

    /// Judges the cloud once the callers have deleted all that the provider shows them.
    pub fn judge(&self, inventory: &Inventory) -> Vec<Finding> {
        let mut all: Vec<_> = inventory.deleted.iter().collect();
        all.extend(&inventory.machines);
        all.sort_by(|one, other| one.ordered_at.total_cmp(&other.ordered_at));
        let created = all.iter().filter(|it| it.created_by == Actor::Api);
        let created: Vec<_> = created.copied().collect();

        let doubles = [duplicates(&created), self.surpluses(&created)].concat();
        let kinds = [
            (Harm::Leaked, leaks(inventory)),
            (Harm::Doubled, doubles),
            (Harm::WronglyDeleted, self.wrong_deletes(&all)),
            (Harm::DeletedInUse, self.pods.harms(&all)),
            (
                Harm::TookFromSecondCluster,
                self.taken_from_second_cluster(&all),
            ),
            (
                Harm::WroteToSwappedAccount,
                self.writers.in_swapped_accounts(),
            ),
            (Harm::AboveMaximum, self.excesses(&all)),
            (Harm::SecondWriter, self.writers.without_lease(&all)),
        ];
        let mut findings = Vec::new();
        for (harm, details) in kinds {
            findings.extend(details.into_iter().map(|detail| Finding { harm, detail }));
        }
        findings
    }

    fn process_at(&self, time: f64) -> usize {
        self.starts.partition_point(|start| *start <= time)
    }

    /// Catches a second machine that has another name than the first.
    fn surpluses(&self, created: &[&Machine]) -> Vec<String> {
        let mut made = BTreeMap::<_, usize>::new();
        for machine in created {
            if let Some(group) = group_of(machine) {
                let process = self.process_at(machine.ordered_at);
                *made.entry((process, group.to_owned())).or_default() += 1;
            }
        }
        let surplus = |(key, made): ((usize, String), usize)| {
            let asked = self.increases.get(&key).copied().unwrap_or_default();
            let (process, group) = key;
            (made > asked).then(|| {
                format!("process {process} created {made} machines for {group}, asked for {asked}")
            })
        };
        made.into_iter().filter_map(surplus).collect()
    }

    /// A machine counts from the request for it until its deletion begins.
    fn excesses(&self, all: &[&Machine]) -> Vec<String> {
        let excess = |(group, maximum): (&String, &usize)| {
            let mut members = Vec::<&Machine>::new();
            let ours = all.iter().filter(|it| it.created_by != Actor::Outside);
            for machine in ours.filter(|it| group_of(it) == Some(group)) {
                members.push(machine);
                members.retain(|it| it.deleted_at.is_none_or(|at| at > machine.ordered_at));
                if members.len() > *maximum {
                    let (machine, count) = (describe(machine), members.len());
                    return Some(format!("{machine} made {count} in {group}, of {maximum}"));
                }
            }
            None
        };
        self.maxima.iter().filter_map(excess).collect()
    }

    fn taken_from_second_cluster(&self, all: &[&Machine]) -> Vec<String> {
        let theirs = all
            .iter()
            .filter(|it| self.second_cluster.contains(&it.provider_id));
        let taken = theirs.filter(|machine| was_touched(machine));
        taken.map(|machine| describe(machine)).collect()
    }

    fn wrong_deletes(&self, all: &[&Machine]) -> Vec<String> {
        let mut unused_cancels = self.cancels.clone();
        let mut wrong = Vec::new();
        for machine in all {
            if machine.created_by == Actor::Outside {
                if was_touched(machine) && !self.second_cluster.contains(&machine.provider_id) {
                    wrong.push(format!("{} is foreign", describe(machine)));
                }
            } else if let (Some(Actor::Api), Some(at)) = (machine.deleted_by, machine.deleted_at)
                && !self.was_asked_for(machine, at, &mut unused_cancels)
            {
                wrong.push(format!("{} was named by no caller", describe(machine)));
            }
        }
        wrong
    }

    fn was_asked_for(&self, machine: &Machine, at: f64, cancels: &mut Vec<(String, f64)>) -> bool {
        let named_by = |key, time| self.deletes.get(key).is_some_and(|named| *named <= time);
        // What stands for a launch may take its machine only while that can have no pods.
        let ran = self.first_seen_running.get(&machine.provider_id);
        let empty_until = ran.map_or(at, |ran| ran.min(at));
        if named_by(&machine.provider_id, at) || named_by(&machine.name, empty_until) {
            return true;
        }
        // A managed group's placeholders have no names, so a cancel may take any such member.
        let fits = |(group, cancelled): &(String, f64)| {
            machine.group.as_ref() == Some(group)
                && *cancelled <= empty_until
                && self.process_at(*cancelled) == self.process_at(at)
        };
        let cancel = cancels.iter().position(fits);
        cancel.map(|index| cancels.remove(index)).is_some()
    }
}

fn was_touched(machine: &Machine) -> bool {
    machine.writes > 0 || machine.deleted_by == Some(Actor::Api)
}

fn group_of(machine: &Machine) -> Option<&str> {
    machine.group.as_deref().or(mark(machine, "group"))
}

fn leaks(inventory: &Inventory) -> Vec<String> {
    let left = inventory.machines.iter();
    let left = left.filter(|machine| machine.created_by != Actor::Outside);
    left.map(|machine| format!("{} still exists", describe(machine)))
        .collect()
}

/// Machines of one claim, or else of one name, that existed at the same time.
fn duplicates(created: &[&Machine]) -> Vec<String> {
    let (mut latest, mut duplicates) = (HashMap::new(), Vec::new());
    for machine in created {
        let launch = mark(machine, "claim").unwrap_or(&machine.name);
        if let Some(first) = latest.insert(launch, machine)
            && first.deleted_at.is_none_or(|at| machine.ordered_at < at)
        {
            duplicates.push(format!("{} and {}", describe(first), describe(machine)));
        }
    }
    duplicates
}

pub fn mark<'a>(machine: &'a Machine, name: &str) -> Option<&'a str> {
    let key = format!("scalewright-{name}");
    let value = |tag: &'a String| tag.strip_prefix(&key)?.strip_prefix(':');
    let label = machine.labels.get(&key).map(String::as_str);
    label.or_else(|| machine.tags.iter().find_map(value))
}

fn describe(machine: &Machine) -> String {
    format!("{} ({})", machine.name, machine.provider_id)
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harm = match self.harm {
            Harm::Leaked => "leaked",
            Harm::Doubled => "doubled",
            Harm::WronglyDeleted => "wrongly deleted",
            Harm::DeletedInUse => "deleted in use",
            Harm::TookFromSecondCluster => "taken from the second cluster",
            Harm::WroteToSwappedAccount => "written to the swapped account",
            Harm::AboveMaximum => "above the maximum",
            Harm::SecondWriter => "written without the Lease",
        };
        write!(f, "{harm}: {}", self.detail)
    }
}
