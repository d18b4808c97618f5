//! The Rust handle on a running simulator.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{fmt, io};

use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinHandle;

use crate::action::Action;
use crate::server::{self, Shared};
use crate::world::World;
use crate::{Cloud, Counters, Error, Group, Inventory, Machine, Plant, Setting, Write};

/// A running simulator. Dropping it stops the server and closes its connections.
///
/// Where a method takes a `machine`, that is its ID, name or provider ID.
pub struct Simulator {
    cloud: Cloud,
    address: SocketAddr,
    world: Shared,
    server: JoinHandle<()>,
}

impl Simulator {
    /// Starts on a free loopback port.
    pub async fn start(cloud: Cloud) -> io::Result<Self> {
        Self::serve(cloud, TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?)
    }

    /// Starts on a bound listener, as a task of the current Tokio runtime.
    pub fn serve(cloud: Cloud, listener: TcpListener) -> io::Result<Self> {
        let address = listener.local_addr()?;
        let world = Shared::new(World::new(cloud));
        let server = tokio::spawn(server::run(listener, world.clone(), None));
        Ok(Self {
            cloud,
            address,
            world,
            server,
        })
    }

    /// `http://HOST:PORT`, under which `/_sim/` lies.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What stands in for `https://api.digitalocean.com` or `https://compute.googleapis.com/compute/v1/`.
    pub fn api_url(&self) -> String {
        self.url() + self.cloud.base_path()
    }

    /// Serves the same cloud on one more loopback port, to tell one client's writes from another's.
    pub async fn add_entrance(&self) -> io::Result<Entrance> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (write_log, writes) = unbounded_channel();
        Ok(Entrance {
            api_url: format!(
                "http://{}{}",
                listener.local_addr()?,
                self.cloud.base_path()
            ),
            writes,
            server: tokio::spawn(server::run(listener, self.world.clone(), Some(write_log))),
        })
    }

    /// The bearer token of the first account, `demo`.
    pub fn token(&self) -> String {
        self.world.now().context.token.clone()
    }

    /// What the cloud offers and holds, as lines for a person to read.
    pub fn describe(&self) -> Vec<String> {
        self.world.now().describe()
    }

    /// Turns a switch on, replacing its earlier setting.
    pub fn set(&self, setting: Setting) -> Result<(), Error> {
        self.world.now().context.switches.set(setting)
    }

    /// Turns a switch off.
    pub fn clear(&self, switch: &str) -> Result<(), Error> {
        self.world.now().context.switches.clear(switch)
    }

    /// Turns every switch off.
    pub fn clear_all(&self) {
        self.world.now().context.switches.clear_all();
    }

    /// Whether a switch is on. One set for a number of times is off once it has struck that often.
    pub fn is_on(&self, switch: &str) -> bool {
        self.world.now().context.switches.setting(switch).is_some()
    }

    /// What really exists, whatever the API shows.
    pub fn inventory(&self) -> Inventory {
        self.world.now().inventory()
    }

    /// The inventory's `machines`, in any order, without the cost of copying the deleted ones.
    pub fn existing(&self) -> Vec<Machine> {
        self.world.now().existing()
    }

    /// The requests so far.
    pub fn counters(&self) -> Counters {
        self.world.now().counters()
    }

    /// Counts from zero again. The rate limits keep their own count.
    pub fn reset_counters(&self) {
        self.world.now().reset_counters();
    }

    /// The cloud's clock, in seconds since 1970.
    pub fn now(&self) -> f64 {
        self.world.now().context.now.as_secs_f64()
    }

    /// Moves the cloud's clock forward, and nobody else's.
    pub fn advance(&self, by: Duration) -> Result<(), Error> {
        self.world.now().advance(by)
    }

    /// Adds running machines, and returns their IDs.
    pub fn plant(&self, plant: Plant) -> Result<Vec<String>, Error> {
        self.world.now().act(Action::Plant(plant))
    }

    /// Stops a machine. It stays listed.
    pub fn power_off(&self, machine: &str) -> Result<(), Error> {
        self.act(Action::PowerOff {
            machine: machine.into(),
        })
    }

    /// Removes one tag or label from a machine, or with `None` all of them.
    pub fn untag(&self, machine: &str, tag: Option<&str>) -> Result<(), Error> {
        self.act(Action::Untag {
            machine: machine.into(),
            tag: tag.map(Into::into),
        })
    }

    /// Deletes a machine at once. A managed group then recreates it.
    pub fn destroy(&self, machine: &str) -> Result<(), Error> {
        self.act(Action::Destroy {
            machine: machine.into(),
        })
    }

    /// Takes a Spot instance back. Compute Engine only.
    pub fn preempt(&self, machine: &str) -> Result<(), Error> {
        self.act(Action::Preempt {
            machine: machine.into(),
        })
    }

    /// Resizes a managed group as another writer would. Compute Engine only.
    pub fn resize(&self, group: &str, size: usize) -> Result<(), Error> {
        self.act(Action::Resize {
            group: group.into(),
            size,
        })
    }

    /// Gives a group a new template: its present one, with this JSON object merged into its
    /// `properties`. Compute Engine only.
    pub fn change_template(&self, group: &str, properties: Value) -> Result<(), Error> {
        let Value::Object(properties) = properties else {
            return Err(Error(
                "a template's properties must be a JSON object".into(),
            ));
        };
        self.act(Action::ChangeTemplate {
            group: group.into(),
            properties,
        })
    }

    /// Adds a managed group. Compute Engine only.
    pub fn add_group(&self, group: Group) -> Result<(), Error> {
        self.act(Action::AddGroup(group))
    }

    /// Deletes a managed group and its instances at once. Compute Engine only.
    pub fn remove_group(&self, group: &str) -> Result<(), Error> {
        self.act(Action::RemoveGroup {
            group: group.into(),
        })
    }

    /// Revokes every token of the first account, and returns its new one.
    pub fn rotate_token(&self) -> Result<String, Error> {
        self.act(Action::RotateToken {})?;
        Ok(self.token())
    }

    /// Adds an empty account, and returns its token. DigitalOcean only.
    pub fn add_account(&self, account: &str) -> Result<String, Error> {
        let account = account.into();
        let token = self.world.now().act(Action::AddAccount { account })?;
        Ok(token.concat())
    }

    /// Returns one more token for an account, whose others go on working. DigitalOcean only.
    pub fn add_token(&self, account: &str) -> Result<String, Error> {
        let account = account.into();
        let token = self.world.now().act(Action::AddToken { account })?;
        Ok(token.concat())
    }

    /// Makes one token stop working. DigitalOcean only.
    pub fn revoke_token(&self, token: &str) -> Result<(), Error> {
        self.act(Action::RevokeToken {
            token: token.into(),
        })
    }

    fn act(&self, action: Action) -> Result<(), Error> {
        self.world.now().act(action).map(drop)
    }
}

/// One more port of a simulator. Dropping it closes the port and its connections.
#[derive(Debug)]
pub struct Entrance {
    api_url: String,
    writes: UnboundedReceiver<Write>,
    server: JoinHandle<()>,
}

impl Entrance {
    /// Like [`Simulator::api_url`], with this port.
    pub fn api_url(&self) -> &str {
        &self.api_url
    }

    /// The writes that have come in here since the last call, oldest first.
    pub fn take_writes(&mut self) -> Vec<Write> {
        std::iter::from_fn(|| self.writes.try_recv().ok()).collect()
    }
}

impl Drop for Entrance {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Simulator({} at {})", self.cloud, self.address)
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.server.abort();
    }
}
