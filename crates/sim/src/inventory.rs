//! What really exists and what was asked for, whatever the API shows. Tests judge a provider by these.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Error;

/// Every machine that a simulator has held.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inventory {
    /// How many machines were ever made at the API's request. Planted machines, a group's repairs
    /// and launches refused for stock or quota do not count.
    pub created: usize,
    /// The machines that exist, oldest first, with those being deleted.
    pub machines: Vec<Machine>,
    /// The machines that are gone, oldest first.
    pub deleted: Vec<Machine>,
    /// The target size of each managed instance group. Empty on DigitalOcean.
    pub targets: BTreeMap<String, usize>,
    /// The tags of all accounts, whether or not a droplet carries them. Empty on Compute Engine.
    pub tags: BTreeSet<String>,
}

impl Inventory {
    pub(crate) fn new(all: Vec<Machine>, targets: BTreeMap<String, usize>) -> Self {
        let created = all
            .iter()
            .filter(|machine| machine.created_by == Actor::Api)
            .count();
        let (deleted, machines) = all
            .into_iter()
            .partition(|machine| machine.state == State::Gone);
        Self {
            created,
            machines,
            deleted,
            targets,
            tags: BTreeSet::new(),
        }
    }

    /// The existing machines that were made at the API's request.
    pub fn launched(&self) -> impl Iterator<Item = &Machine> {
        self.machines
            .iter()
            .filter(|machine| machine.created_by == Actor::Api)
    }

    /// The one existing machine with this ID, name or provider ID.
    pub(crate) fn find(&self, wanted: &str) -> Result<&Machine, Error> {
        let is_wanted = |m: &&Machine| {
            [&m.id, &m.name, &m.provider_id]
                .iter()
                .any(|key| *key == wanted)
        };
        let mut found = self.machines.iter().filter(is_wanted);
        match (found.next(), found.next()) {
            (Some(machine), None) => Ok(machine),
            (None, _) => Err(Error(format!(
                "no machine has the ID, name or provider ID `{wanted}`"
            ))),
            _ => Err(Error(format!(
                "several machines are named `{wanted}`; give an ID"
            ))),
        }
    }
}

/// A droplet or an instance.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// The cloud's numeric ID.
    pub id: String,
    /// Its name, which need not be unique.
    pub name: String,
    /// The provider ID that its Node would have.
    pub provider_id: String,
    /// The account that it is in: `demo`, or one that was added.
    pub account: String,
    /// Its size or machine type.
    pub machine_type: String,
    /// Its zone, or on DigitalOcean its region.
    pub zone: String,
    /// Where it is in its life.
    pub state: State,
    /// A droplet's tags.
    pub tags: Vec<String>,
    /// An instance's labels.
    pub labels: BTreeMap<String, String>,
    /// An instance's metadata. A droplet's user data is under `user-data`.
    pub metadata: BTreeMap<String, String>,
    /// The managed instance group that it belongs to.
    pub group: Option<String>,
    /// Who made it.
    pub created_by: Actor,
    /// When it was asked for, in seconds since 1970 by the simulator's clock.
    pub ordered_at: f64,
    /// Who deleted it.
    pub deleted_by: Option<Actor>,
    /// When its deletion began.
    pub deleted_at: Option<f64>,
    /// How many accepted API requests deleted or retagged it. Zero for a machine left alone.
    pub writes: usize,
}

/// Where a machine is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Accepted, and not running yet.
    Starting,
    /// Running.
    Running,
    /// Powered off.
    Stopped,
    /// Its deletion has begun.
    Deleting,
    /// Deleted.
    Gone,
}

/// Who made or deleted a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Actor {
    /// A caller of the cloud's API: the provider under test.
    Api,
    /// The test, behind the provider's back. The first machines count as this too.
    Outside,
    /// The cloud itself, in a repair, a preemption or a failed launch.
    Cloud,
}

/// A request to change something, whether or not the cloud did so.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Write {
    /// When it arrived, by the simulator's clock.
    pub at: f64,
    /// The account that it was meant for, which on Compute Engine is the project in its path.
    pub account: Option<String>,
    /// The route's name.
    pub route: &'static str,
    /// The URL's path.
    pub path: String,
    /// The body, as text.
    pub body: String,
}

/// The requests to the cloud's API, refused ones included. Requests to `/_sim/` are not counted.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Counters {
    /// All of them.
    pub total: u64,
    /// By route, with every route present. `unknown` counts the requests that matched none.
    pub by_route: BTreeMap<&'static str, u64>,
    /// By HTTP status. 0 counts the connections closed without a reply.
    pub by_status: BTreeMap<u16, u64>,
    /// How many requests or machines each switch has affected, if any.
    pub by_switch: BTreeMap<&'static str, u64>,
}
