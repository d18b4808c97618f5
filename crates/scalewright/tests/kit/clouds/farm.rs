//! A cloud of single machines.

use std::{sync::Arc, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use scalewright::{
    Context, Error, ErrorKind, InstanceType, Launch, Machine, Machines, Marks, NoParameters,
    Result, State,
};
use serde::Deserialize;
use tokio::time::Instant;

use super::fault_schedule::{FaultSchedule, Method, call};

#[derive(Clone, Default)]
pub struct Farm {
    world: Arc<Mutex<World>>,
    faults: Arc<Mutex<FaultSchedule>>,
    down: bool,
    account: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// Every list fails, for tests that have no handle on the cloud.
    down: bool,
    /// The account's name. In one named `other`, the farm is an empty one.
    pub account: Option<String>,
    never_boots: bool,
}

#[derive(Default)]
pub struct World {
    /// Every machine there ever was.
    pub servers: Vec<Server>,
    pub catalog: Vec<InstanceType>,
    pub boot_time: Duration,
    pub sold_out_zones: Vec<String>,
    /// Hands out the lowest free number, as Proxmox does.
    pub reuse_ids: bool,
    /// A create's second step fails, and leaves the machine switched off.
    pub stop_half_way: Option<ErrorKind>,
    /// The chance that a list skips a machine, as when pages shift.
    pub skip_rate: f64,
    pub defect: Option<Defect>,
    /// How many of the next lists are empty, whatever exists.
    pub false_lists: u32,
    pub writes_in_other_account: u32,
}

/// A mistake in the provider, rather than in the cloud.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    ForgetsMarks,
    PicksItsOwnName,
    CreatesTwice,
    ListSpellsIdsDifferently,
    GetFindsNothing,
    DeleteDoesNothing,
    DeletesTheNewest,
    StockOutIsJustAnError,
}

#[derive(Clone, Debug)]
pub struct Server {
    pub id: String,
    pub name: String,
    pub marks: Marks,
    pub made_at: Instant,
    pub runs_at: Instant,
    /// Replaces the state that the clock gives.
    pub state: Option<State>,
    pub gone_at: Option<Instant>,
    pub deleted_by_provider: bool,
}

impl Server {
    fn seen_at(&self, at: Instant) -> Option<Machine> {
        let exists = self.made_at <= at && self.gone_at.is_none_or(|gone_at| at < gone_at);
        let by_clock = if at < self.runs_at {
            State::Creating
        } else {
            State::Running
        };
        exists.then(|| {
            Machine::new(
                &self.id,
                &self.name,
                self.state.clone().unwrap_or(by_clock),
                self.marks.clone(),
            )
        })
    }
}

impl World {
    pub fn live(&mut self) -> impl DoubleEndedIterator<Item = &mut Server> {
        self.servers
            .iter_mut()
            .filter(|server| server.gone_at.is_none())
    }

    pub fn server(&mut self, id: &str) -> &mut Server {
        self.live().find(|server| server.id == id).unwrap()
    }

    fn add(&mut self, name: &str, marks: Marks) -> &mut Server {
        let first = if self.reuse_ids {
            1
        } else {
            self.servers.len() + 1
        };
        let mut ids = (first..).map(|number| format!("farm://{number}"));
        let id = ids
            .find(|id| self.live().all(|server| server.id != *id))
            .unwrap();
        let now = Instant::now();
        self.servers.push_mut(Server {
            id,
            name: name.to_owned(),
            marks,
            made_at: now,
            runs_at: now + self.boot_time,
            state: None,
            gone_at: None,
            deleted_by_provider: false,
        })
    }
}

impl Farm {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    pub fn faults(&self) -> MutexGuard<'_, FaultSchedule> {
        self.faults.lock()
    }

    pub fn marks(cluster: &str, owner: &str, group: &str) -> Marks {
        Marks::from_pairs([
            ("scalewright-cluster", cluster),
            ("scalewright-owner", owner),
            ("scalewright-group", group),
        ])
    }

    /// Makes a machine behind the provider's back, and returns its ID.
    pub fn plant(&self, marks: Marks) -> String {
        let mut world = self.world();
        let name = format!("planted-{}", world.servers.len());
        world.add(&name, marks).id.clone()
    }

    pub fn plant_ours(&self) -> String {
        self.plant(Self::marks("demo", "cluster-autoscaler", "web"))
    }

    pub fn destroy(&self, id: &str) {
        self.world().server(id).gone_at = Some(Instant::now());
    }

    pub fn live_ids(&self) -> Vec<String> {
        self.world()
            .live()
            .map(|server| server.id.clone())
            .collect()
    }

    fn is_in_other_account(&self) -> bool {
        self.account.as_deref() == Some("other")
    }

    fn read(&self) -> Vec<Machine> {
        if self.is_in_other_account() {
            return Vec::new();
        }
        let at = self.faults().read_time();
        self.world()
            .servers
            .iter()
            .filter_map(|server| server.seen_at(at))
            .collect()
    }

    fn has(&self, defect: Defect) -> bool {
        self.world().defect == Some(defect)
    }
}

impl Machines for Farm {
    type Settings = Settings;
    type Parameters = NoParameters;

    async fn connect(settings: Settings, context: &Context) -> Result<Self> {
        Self::default().reconnect(settings, context).await
    }

    async fn reconnect(&self, settings: Settings, _: &Context) -> Result<Self> {
        if settings.never_boots {
            self.world().boot_time = Duration::from_secs(1 << 20);
        }
        Ok(Self {
            down: settings.down,
            account: settings.account,
            ..self.clone()
        })
    }

    async fn account(&self) -> Result<Option<String>> {
        Ok(self.account.clone())
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        call(&self.faults, Method::Catalog, || {
            Ok(self.world().catalog.clone())
        })
        .await
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let list = || {
            if self.down {
                return Err(Error::new(ErrorKind::Unavailable, "the cloud is down"));
            }
            let mut machines = self.read();
            let false_lists = self.world().false_lists;
            if false_lists > 0 {
                self.world().false_lists -= 1;
                machines.clear();
            }
            let skip_rate = self.world().skip_rate;
            machines.retain(|_| fastrand::f64() >= skip_rate);
            if self.has(Defect::ListSpellsIdsDifferently) {
                machines
                    .iter_mut()
                    .for_each(|machine| machine.id = machine.id.to_uppercase());
            }
            Ok(machines)
        };
        call(&self.faults, Method::List, list).await
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let blind = self.has(Defect::GetFindsNothing);
        call(&self.faults, Method::Get, || {
            Ok(self
                .read()
                .into_iter()
                .find(|machine| machine.id == id && !blind))
        })
        .await
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        let create = || {
            let mut world = self.world();
            world.writes_in_other_account += u32::from(self.is_in_other_account());
            let (defect, stop_half_way) = (world.defect, world.stop_half_way);
            if world.sold_out_zones.contains(&launch.zone) {
                let honest = defect != Some(Defect::StockOutIsJustAnError);
                return Err(Error::new(
                    if honest {
                        ErrorKind::OutOfStock
                    } else {
                        ErrorKind::Other
                    },
                    "sold out",
                ));
            }
            let name = if defect == Some(Defect::PicksItsOwnName) {
                "server"
            } else {
                &launch.name
            };
            let marks = if defect == Some(Defect::ForgetsMarks) {
                Marks::default()
            } else {
                launch.marks.clone()
            };
            if defect == Some(Defect::CreatesTwice) {
                world.add(name, marks.clone());
            }
            let server = world.add(name, marks);
            if let Some(kind) = stop_half_way {
                server.state = Some(State::Stopped);
                return Err(Error::new(kind, "cloned, but could not start"));
            }
            Ok(server.seen_at(Instant::now()).unwrap())
        };
        call(&self.faults, Method::Create, create).await
    }

    /// Goes by ID alone, as real clouds do: whoever holds it dies.
    async fn delete(&self, machine: &Machine) -> Result<()> {
        let delete = || {
            let mut world = self.world();
            world.writes_in_other_account += u32::from(self.is_in_other_account());
            let server = match world.defect {
                Some(Defect::DeleteDoesNothing) => return Ok(()),
                Some(Defect::DeletesTheNewest) => world.live().next_back(),
                _ => world.live().find(|server| server.id == machine.id),
            };
            let server =
                server.ok_or_else(|| Error::new(ErrorKind::NotFound, "no such machine"))?;
            (server.gone_at, server.deleted_by_provider) = (Some(Instant::now()), true);
            Ok(())
        };
        call(&self.faults, Method::Delete, delete).await
    }

    const CAN_REBOOT: bool = true;

    async fn reboot(&self, _: &Machine) -> Result<()> {
        call(&self.faults, Method::Reboot, || Ok(())).await
    }
}
