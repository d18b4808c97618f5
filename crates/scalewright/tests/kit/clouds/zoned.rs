//! A cloud whose zones fail one by one, with quotas, images and a port for each machine.

use std::{collections::BTreeMap, future::pending, sync::Arc};

use parking_lot::{Mutex, MutexGuard};
use scalewright::{
    Constraints, Context, Error, ErrorKind, InstanceType, Launch, Leftover, Machine, Machines,
    NoParameters, Offering, Part, Quantity, Resources, Result, State, read_parts,
};
use serde::Deserialize;

/// With their regions.
const ZONES: [(&str, &str); 3] = [("a", "north"), ("b", "north"), ("c", "south")];

#[derive(Clone)]
pub struct Zoned(Arc<Mutex<World>>);

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Image {
    pub name: String,
    disk: u32,
    /// The GiB of a boot volume, which replaces the type's disk.
    volume: Option<u32>,
    architecture: Option<String>,
}

type Refuser = Box<dyn Fn(&Launch<Image>) -> Option<Error> + Send>;

#[derive(Default)]
pub struct World {
    /// The type `tN` has N CPUs and N tens of GiB of disk, and costs N.
    pub sizes: Vec<u32>,
    /// With their zones.
    pub machines: Vec<(String, Machine)>,
    pub ports: Vec<Leftover>,
    pub outages: BTreeMap<&'static str, Outage>,
    pub refuser: Option<Refuser>,
    /// The next create works, and its zone fails before the reply.
    pub fails_during_create: bool,
    /// How many of the next reads of a zone are empty, whatever exists.
    pub false_reads: BTreeMap<&'static str, u32>,
    /// The type and zone of each create.
    pub tries: Vec<String>,
    pub image_reads: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Outage {
    Errors,
    Silence,
}

impl Zoned {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.0.lock()
    }

    pub fn refuse(&self, rule: impl Fn(&Launch<Image>) -> Option<Error> + Send + 'static) {
        self.world().refuser = Some(Box::new(rule));
    }

    pub fn count_in(&self, zone: &str) -> usize {
        let world = self.world();
        world.machines.iter().filter(|(at, _)| at == zone).count()
    }

    async fn reach(&self, zone: &str) -> Result<()> {
        let outage = self.world().outages.get(zone).copied();
        let request = fastrand::u32(..);
        match outage {
            None => Ok(()),
            Some(Outage::Silence) => pending().await,
            Some(Outage::Errors) => Err(Error::new(
                ErrorKind::Unavailable,
                format!("power cut (request {request})"),
            )),
        }
    }

    async fn machines_in(&self, zone: &str) -> Result<Vec<Machine>> {
        self.reach(zone).await?;
        let mut world = self.world();
        if let Some(left @ 1..) = world.false_reads.get_mut(zone) {
            *left -= 1;
            return Ok(Vec::new());
        }
        let here = world.machines.iter().filter(|(at, _)| at == zone);
        Ok(here.map(|(_, machine)| machine.clone()).collect())
    }
}

impl Machines for Zoned {
    type Settings = NoParameters;
    type Parameters = Image;

    const ZONE_LABELS: &[&str] = &["disks.example.com/zone"];
    const REGION_LABELS: &[&str] = &["region"];

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        let world = World {
            sizes: Vec::from_iter(1..=20),
            ..World::default()
        };
        Ok(Self(Arc::new(Mutex::new(world))))
    }

    async fn reconnect(&self, _: NoParameters, _: &Context) -> Result<Self> {
        Ok(self.clone())
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        let read = |(zone, region)| async move { self.reach(zone).await.map(|()| (zone, region)) };
        let places = read_parts(ZONES.map(|place| (Part::zone(place.0), read(place)))).await?;
        let sold = |size: &u32| {
            let resources = Resources::new()
                .with("cpu", Quantity::whole((*size).into()))
                .with("memory", Quantity::gibibytes(8));
            let mut sold = InstanceType::new(format!("t{size}"), resources);
            sold.disk_gibibytes = Some(size * 10);
            for (zone, region) in &places {
                let mut offering = Offering::new(*zone).with_region(*region);
                offering.price_per_hour = Some((*size).into());
                sold.offerings.push(offering);
            }
            sold
        };
        Ok(self.world().sizes.iter().map(sold).collect())
    }

    async fn constraints(&self, image: &Image) -> Result<Constraints> {
        self.world().image_reads += 1;
        if image.name == "missing" {
            return Err(Error::new(ErrorKind::NotFound, "no such image"));
        }
        let mut constraints = Constraints::default();
        constraints.disk_gibibytes = image.disk;
        constraints.architecture.clone_from(&image.architecture);
        Ok(constraints)
    }

    fn adjust_type(image: &Image, sold: &mut InstanceType) {
        if let Some(gibibytes) = image.volume {
            sold.disk_gibibytes = Some(gibibytes);
            (sold.resources).insert("ephemeral-storage", Quantity::gibibytes(gibibytes.into()));
        }
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let reads = ZONES.map(|(zone, _)| (Part::zone(zone), self.machines_in(zone)));
        Ok(read_parts(reads).await?.concat())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        self.reach(id.split('/').nth(2).unwrap()).await?;
        let world = self.world();
        let mut machines = world.machines.iter().map(|(_, machine)| machine);
        Ok(machines.find(|machine| machine.id == id).cloned())
    }

    async fn create(&self, launch: &Launch<Image>) -> Result<Machine> {
        let Launch {
            name, zone, marks, ..
        } = launch;
        (self.world().tries).push(format!("{} {zone}", launch.instance_type));
        self.reach(zone).await?;
        let mut world = self.world();
        if let Some(error) = world.refuser.as_ref().and_then(|rule| rule(launch)) {
            return Err(error);
        }
        let id = format!("zoned://{zone}/{}", world.tries.len());
        (world.ports).push(Leftover::new(format!("port of {id}"), name, marks.clone()));
        let machine = Machine::new(id, name, State::Running, marks.clone());
        world.machines.push((zone.clone(), machine.clone()));
        if std::mem::take(&mut world.fails_during_create) {
            let (zone, _) = ZONES.into_iter().find(|(it, _)| it == zone).unwrap();
            world.outages.insert(zone, Outage::Errors);
            return Err(Error::new(ErrorKind::OutcomeUnknown, "the reply was lost"));
        }
        Ok(machine)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.world().machines.retain(|(_, it)| it.id != machine.id);
        Ok(())
    }

    /// With those of living machines too, which the kit must tell apart.
    async fn leftovers(&self) -> Result<Vec<Leftover>> {
        Ok(self.world().ports.clone())
    }

    async fn delete_leftover(&self, leftover: &Leftover) -> Result<()> {
        self.world().ports.retain(|port| port.id != leftover.id);
        Ok(())
    }
}
