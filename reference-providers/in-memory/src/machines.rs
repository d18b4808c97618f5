//! The cloud: a map of servers, behind the kit's `Machines` trait.

use std::{collections::BTreeMap, sync::Arc};

use scalewright::{
    Context, Error, ErrorKind, InstanceType, Launch, Machine, Machines, Marks, NoParameters,
    Pacing, Result, State,
};
use tokio::{sync::Mutex, time::Instant};

use crate::Settings;

/// A cloud whose machines live and die with the process.
///
/// A launch past the quota fails, and the autoscaler is told why:
///
/// ```
/// use in_memory_provider::{InMemory, SAMPLE_CONFIG};
/// use scalewright::testing::Autoscaler;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
/// autoscaler.increase("train", 2).await?;
///
/// let instances = autoscaler.settle("train").await?;
/// assert_eq!(instances[0].error_code, "");
/// assert_eq!(instances[1].error_code, "QUOTA_EXCEEDED");
/// # Ok(())
/// # }
/// ```
pub struct InMemory {
    settings: Settings,
    cloud: Arc<Mutex<Cloud>>,
}

#[derive(Default)]
struct Cloud {
    /// By provider ID.
    servers: BTreeMap<String, Server>,
    /// How many were ever made, so that no ID is used twice.
    made: u64,
}

struct Server {
    name: String,
    instance_type: String,
    marks: Marks,
    runs_at: Instant,
}

impl Server {
    fn describe(&self, id: &str) -> Machine {
        let state = if Instant::now() < self.runs_at {
            State::Creating
        } else {
            State::Running
        };
        Machine::new(id, &self.name, state, self.marks.clone())
    }
}

impl Machines for InMemory {
    type Settings = Settings;
    type Parameters = NoParameters;

    async fn connect(settings: Settings, _: &Context) -> Result<Self> {
        let cloud = Arc::default();
        Ok(Self { settings, cloud })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        // This cloud sells whatever the configuration's `instanceTypes` describe.
        Ok(Vec::new())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let cloud = self.cloud.lock().await;
        Ok(cloud
            .servers
            .iter()
            .map(|(id, server)| server.describe(id))
            .collect())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        let cloud = self.cloud.lock().await;
        Ok(cloud.servers.get(id).map(|server| server.describe(id)))
    }

    async fn create(&self, launch: &Launch<NoParameters>) -> Result<Machine> {
        let mut cloud = self.cloud.lock().await;
        let wanted = &launch.instance_type;
        // ANCHOR: quota
        if let Some(&quota) = self.settings.quota.get(wanted) {
            let same_type = |server: &&Server| server.instance_type == *wanted;
            if cloud.servers.values().filter(same_type).count() >= quota {
                let message = format!("the quota for {wanted} machines is {quota}");
                return Err(Error::new(ErrorKind::QuotaExceeded, message));
            }
        }
        // ANCHOR_END: quota
        if self.settings.sold_out.contains(&launch.zone) {
            let message = format!("{} has no machines left", launch.zone);
            return Err(Error::new(ErrorKind::OutOfStock, message));
        }

        cloud.made += 1;
        let id = format!("in-memory://{}", cloud.made);
        let server = Server {
            name: launch.name.clone(),
            instance_type: wanted.clone(),
            marks: launch.marks.clone(),
            runs_at: Instant::now() + self.settings.boot_time,
        };
        let machine = server.describe(&id);
        cloud.servers.insert(id, server);
        Ok(machine)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.cloud.lock().await.servers.remove(&machine.id);
        Ok(())
    }

    // ANCHOR: reboot
    const CAN_REBOOT: bool = true;

    async fn reboot(&self, machine: &Machine) -> Result<()> {
        let mut cloud = self.cloud.lock().await;
        let Some(server) = cloud.servers.get_mut(&machine.id) else {
            return Err(Error::new(ErrorKind::NotFound, "no such server"));
        };
        server.runs_at = Instant::now() + self.settings.boot_time;
        Ok(())
    }
    // ANCHOR_END: reboot

    // A real cloud outlives its clients, and needs no such method.
    async fn reconnect(&self, settings: Settings, _: &Context) -> Result<Self> {
        let cloud = self.cloud.clone();
        Ok(Self { settings, cloud })
    }

    // A real cloud's lists lag and are rationed, which the default allows for.
    fn pacing() -> Pacing {
        Pacing::immediate()
    }
}
