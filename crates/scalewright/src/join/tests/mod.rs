//! Launches machines in a cloud that keeps their user data, and boots that against stubs.

mod boot;
mod choosing;
mod formats;
mod limits;
mod loading;
mod places;
mod scripts;
mod tokens;

use std::{fs, path::PathBuf};

use parking_lot::Mutex;
use scalewright_proto::kubernetes::Node;
use serde::Deserialize;
use tempfile::TempDir;

use crate::{
    Context, InstanceType, Launch, Machine, Machines, Pacing, ProviderId, Result, Secret, State,
    testing::{Autoscaler, Cluster, Instance},
};

const TOKEN: &str = "abcdef.0123456789abcdef";
const HASH: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
/// Only the stub `curl` ever sees it.
const METADATA: &str = "http://metadata.invalid/id?as=text&v=1";
const OWN_TEMPLATE: &str = include_str!("own.sh.j2");
const HOSTILE: [&str; 9] = [
    "it's",
    "a\"b",
    "$(intruder)",
    "`intruder`",
    "a'; intruder; '",
    "a\"; intruder; \"",
    "a\nintruder\nEOF\nintruder\nb",
    "a\\",
    "* ~ $HOME #é\u{85}\u{2028}\t\r{{ name }}: [",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// Whether IDs are numbers that the cloud picks.
    numbered: bool,
}

type Parameters = serde_json::Value;

struct Cloud {
    numbered: bool,
    made: Mutex<Vec<Made>>,
}

#[derive(Clone)]
struct Made {
    machine: Machine,
    launch: Launch<Parameters>,
    user_data: Option<Secret>,
}

impl Made {
    fn script(&self) -> &str {
        self.user_data.as_ref().unwrap().expose()
    }
}

impl Machines for Cloud {
    const MAX_USER_DATA: usize = 512 << 10;

    type Settings = Settings;
    type Parameters = Parameters;

    async fn connect(Settings { numbered }: Settings, _: &Context) -> Result<Self> {
        let made = Mutex::default();
        Ok(Self { numbered, made })
    }

    async fn reconnect(&self, Settings { numbered }: Settings, _: &Context) -> Result<Self> {
        let made = Mutex::new(self.made.lock().clone());
        Ok(Self { numbered, made })
    }

    async fn catalog(&self) -> Result<Vec<InstanceType>> {
        Ok(Vec::new())
    }

    async fn list(&self) -> Result<Vec<Machine>> {
        let made = self.made.lock();
        Ok(made.iter().map(|made| made.machine.clone()).collect())
    }

    async fn get(&self, id: &str) -> Result<Option<Machine>> {
        Ok(self.list().await?.into_iter().find(|found| found.id == id))
    }

    async fn create(&self, launch: &Launch<Parameters>) -> Result<Machine> {
        let (id, provider_id) = if self.numbered {
            let id = format!("acme://{}", self.made.lock().len() + 1);
            (id, ProviderId::from_metadata("acme://", METADATA))
        } else {
            let id = format!("acme://{}/{}", launch.zone, launch.name);
            (id.clone(), ProviderId::known(id))
        };
        let user_data = launch.user_data(provider_id).await?;
        if launch.name.contains("-echo-") {
            let refusal = format!("bad user data: {TOKEN}");
            return Err(crate::Error::new(crate::ErrorKind::Invalid, refusal));
        }
        let machine = Machine::new(id, &launch.name, State::Running, launch.marks.clone());
        self.made.lock().push(Made {
            machine: machine.clone(),
            launch: launch.clone(),
            user_data,
        });
        Ok(machine)
    }

    async fn delete(&self, machine: &Machine) -> Result<()> {
        self.made
            .lock()
            .retain(|made| made.machine.id != machine.id);
        Ok(())
    }

    fn pacing() -> Pacing {
        Pacing::immediate()
    }
}

/// A configuration, and the folder with the files that it names.
struct Setup {
    folder: TempDir,
    config: String,
}

impl Setup {
    fn new(method: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let token = folder.path().join("token");
        let config = format!(
            "cluster: demo
instanceTypes:
  - name: small
    resources: {{cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 64}}
    overhead: {{cpu: 100m, memory: 512Mi, ephemeral-storage: 6Gi, pods: 2}}
  - name: huge
    resources: {{cpu: 8, memory: 64Gi, hugepages-2Mi: 1Gi, hugepages-1Gi: 2Gi, nvidia.com/gpu: 1}}
  - name: bare
    resources: {{cpu: 1, memory: 2G, ephemeral-storage: 25G}}
nodeGroups:
  - id: web
    instanceType: small
    zone: zone-a
    maxSize: 9
    labels: {{example.com/tier: 'true', empty: ''}}
    taints:
      - {{key: dedicated, value: web, effect: NoSchedule}}
      - {{key: example.com/new, effect: NoExecute}}
  - {{id: train, instanceType: huge, zone: zone-a, maxSize: 9, capacityType: spot}}
  - {{id: plain, instanceType: bare, zone: zone-a, maxSize: 9}}
provider: {{numbered: false}}
join:
  method: {method}
  server: api.invalid:6443
  caCertHash: {HASH}
  tokenFile: {token:?}
"
        );
        let setup = Self { folder, config };
        setup.write("token", &format!("{TOKEN}\n"));
        setup
    }

    /// With no token, server or hash, unless the method needs it.
    fn minting(method: &str) -> Self {
        let mut setup = Self::new(method);
        let end = if method.starts_with("kubeadm") {
            "  server:"
        } else {
            "  caCertHash:"
        };
        setup.config.truncate(setup.config.find(end).unwrap());
        setup
    }

    /// With each of the kit's scripts, and with one of a user's own.
    fn all() -> [Self; 4] {
        let own = Self::new("k3s").template(OWN_TEMPLATE);
        [
            Self::new("kubeadm"),
            Self::new("k3s"),
            Self::new("rke2"),
            own,
        ]
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn template(mut self, source: &str) -> Self {
        self.config += &format!("  templateFile: {:?}\n", self.write("own.j2", source));
        self
    }

    fn edit(mut self, from: &str, to: &str) -> Self {
        assert!(self.config.contains(from), "{from}");
        self.config = self.config.replace(from, to);
        self
    }

    async fn start(&self) -> Autoscaler<Cloud> {
        Autoscaler::machines(&self.config).await.unwrap()
    }

    async fn start_in(&self, cluster: &Cluster) -> Autoscaler<Cloud> {
        let autoscaler = Autoscaler::machines_in(&self.config, Some(cluster)).await;
        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        autoscaler.unwrap()
    }

    /// Why the provider does not start, or else why one of its groups cannot grow.
    async fn refusal(&self) -> String {
        let groups = match Autoscaler::<Cloud>::machines(&self.config).await {
            Ok(autoscaler) => autoscaler.groups().await.unwrap(),
            Err(error) => return error.to_string(),
        };
        let fault = groups
            .iter()
            .find_map(|it| it.debug.split_once("(it cannot grow: "));
        let (_, fault) = fault.expect("every group can grow");
        fault.trim_end_matches("), with no template").to_owned()
    }
}

async fn grow(autoscaler: &Autoscaler<Cloud>, group: &str) -> Vec<Instance> {
    autoscaler.increase(group, 1).await.unwrap();
    autoscaler.settle(group).await.unwrap()
}

/// Adds a machine that must come up. Returns it with the group's template.
async fn launch(autoscaler: &Autoscaler<Cloud>, group: &str) -> (Made, Node) {
    let instances = grow(autoscaler, group).await;
    assert!(instances.iter().all(|instance| !instance.is_placeholder()));
    let made = autoscaler.cloud().made.lock().last().unwrap().clone();
    assert!(instances.iter().any(|listed| listed.id == made.machine.id));
    (made, autoscaler.template(group).await.unwrap())
}
