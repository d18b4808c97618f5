//! One zone fails, and the other goes on scaling.

use std::{collections::BTreeMap, time::Duration};

use scalewright::{
    Context, Error, ErrorKind, InstanceType, Launch, Machine, Machines, NoParameters, Part, Result,
    State, read_parts, testing::Autoscaler,
};
use tokio::{sync::Mutex, time::sleep};

const CONFIG: &str = "
cluster: demo
instanceTypes: [{name: small, resources: {cpu: 2, memory: 4Gi}}]
nodeGroups: [{id: web, instanceType: small, zones: [a, b], maxSize: 5}]
";

/// A cloud with an API of its own in each zone.
struct Zonal(BTreeMap<&'static str, Mutex<Zone>>);

#[derive(Default)]
struct Zone {
    machines: BTreeMap<String, Machine>,
    is_down: bool,
}

impl Zonal {
    async fn in_zone<T>(&self, name: &str, request: impl FnOnce(&mut Zone) -> T) -> Result<T> {
        let unknown = || Error::new(ErrorKind::Invalid, "no such zone");
        let mut zone = self.0.get(name).ok_or_else(unknown)?.lock().await;
        if zone.is_down {
            return Err(Error::new(ErrorKind::Unavailable, "no power"));
        }
        Ok(request(&mut zone))
    }

    async fn list_zone(&self, name: &str) -> Result<Vec<Machine>> {
        let machines = |zone: &mut Zone| zone.machines.values().cloned().collect();
        self.in_zone(name, machines).await
    }
}

/// An ID reads `zonal://ZONE/NAME`.
fn zone_of(id: &str) -> &str {
    id.split('/').nth(2).unwrap_or_default()
}

impl Machines for Zonal {
    type Settings = NoParameters;
    type Parameters = NoParameters;

    // ANCHOR: labels
    const ZONE_LABELS: &[&str] = &["disks.example.com/zone"];
    // ANCHOR_END: labels

    async fn connect(_: NoParameters, _: &Context) -> Result<Self> {
        Ok(Self(["a", "b"].map(|name| (name, Mutex::default())).into()))
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        Ok(Vec::new())
    }

    // ANCHOR: list
    async fn list(&self) -> Result<Vec<Machine>> {
        let reads = ["a", "b"].map(|zone| (Part::zone(zone), self.list_zone(zone)));
        Ok(read_parts(reads).await?.concat())
    }
    // ANCHOR_END: list

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let get = |zone: &mut Zone| zone.machines.get(id).cloned();
        self.in_zone(zone_of(id), get).await
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        let mut machine = launch.machine(format!("zonal://{}/{}", launch.zone, launch.name));
        machine.state = State::Running;
        let add = |zone: &mut Zone| zone.machines.insert(machine.id.clone(), machine.clone());
        self.in_zone(&launch.zone, add).await?;
        Ok(machine)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        let remove = |zone: &mut Zone| drop(zone.machines.remove(&machine.id));
        self.in_zone(zone_of(&machine.id), remove).await
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let autoscaler = Autoscaler::<Zonal>::machines(CONFIG).await?;
    autoscaler.increase("web-a", 1).await?;
    autoscaler.settle("web-a").await?;

    autoscaler.cloud().0["a"].lock().await.is_down = true;
    sleep(Duration::from_secs(3600)).await;

    // An hour later, zone b still grows, and zone a still has its machine.
    autoscaler.increase("web-b", 2).await?;
    assert_eq!(autoscaler.settle("web-b").await?.len(), 2);
    assert_eq!(autoscaler.instances("web-a").await?.len(), 1);
    for group in autoscaler.groups().await? {
        println!("{}", group.debug);
    }
    Ok(())
}
