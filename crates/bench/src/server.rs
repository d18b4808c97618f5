//! A server under test: its process, its own copy of the cloud, and a connection to it.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpListener},
    process::{Child, Command, Stdio},
    str::FromStr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use scalewright_proto::externalgrpc::RefreshRequest;
use serde_json::json;
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    api_server::ApiServer,
    cloud::Cloud,
    cluster::{self, Cluster, GROUPS},
    process::CpuClock,
    replay::{Client, request},
};

/// The most that one of the kit's groups may have.
pub const LARGEST_GROUP: usize = 20_000;
const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone, PartialEq)]
pub enum Program {
    Floor,
    /// The kit's lists run by the clock. Rationed, they happen when the bench says, and can be
    /// charged to one measurement.
    Kit {
        ration_lists: bool,
        is_attached: bool,
    },
    Other {
        name: String,
        command: String,
    },
}

impl Program {
    pub const KIT: Self = Self::Kit {
        ration_lists: true,
        is_attached: false,
    };
    pub const ATTACHED_KIT: Self = Self::Kit {
        ration_lists: true,
        is_attached: true,
    };

    fn rations_lists(&self) -> bool {
        matches!(
            self,
            Self::Kit {
                ration_lists: true,
                ..
            }
        )
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Floor => "floor",
            Self::Kit { .. } => "kit",
            Self::Other { name, .. } => name,
        }
    }
}

impl FromStr for Program {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, command) = text.split_once('=').context("write NAME=COMMAND")?;
        let is_word = name.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        ensure!(
            is_word && !matches!(name, "" | "floor" | "kit"),
            "start with a name of lowercase letters and dashes, other than floor and kit"
        );
        let (name, command) = (name.to_owned(), command.to_owned());
        Ok(Self::Other { name, command })
    }
}

pub struct Server {
    pub program: Program,
    pub client: Client,
    pub cloud: Cloud,
    metrics: SocketAddr,
    process: Process,
    _api_server: Option<ApiServer>,
}

struct Process {
    child: Child,
    folder: TempDir,
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl Server {
    /// Starts the program on a cloud that holds the cluster's machines, and waits for a Refresh.
    pub async fn start(program: &Program, cluster: &Cluster) -> Result<Self> {
        let cloud = Cloud::start(cluster, program.rations_lists())?;
        let mut api_server = None;
        let [listen, metrics] = free_addresses()?;
        let folder = TempDir::new()?;
        let mut command = match program {
            Program::Floor => {
                let instances = cluster.members().count() / GROUPS;
                let mut command = beside_this_program("bench-floor")?;
                command.args([listen.to_string(), instances.to_string()]);
                command
            }
            Program::Kit { is_attached, .. } => {
                let config = folder.path().join("config.yaml");
                fs::write(&config, kit_config(cluster, &cloud))?;
                let mut command = beside_this_program("bench-provider")?;
                command.arg("--config").arg(config).arg("--insecure");
                command.arg(format!("--listen={listen}"));
                command.arg(format!("--metrics-listen={metrics}"));
                if *is_attached {
                    let api_server = api_server.insert(ApiServer::start(cluster).await?);
                    let kubeconfig = folder.path().join("kubeconfig");
                    fs::write(&kubeconfig, &api_server.kubeconfig)?;
                    command.arg("--kubeconfig").arg(kubeconfig);
                } else {
                    command.arg("--no-cluster");
                }
                command
            }
            Program::Other { command: line, .. } => {
                // With `exec`, the process that is measured is the server and not the shell.
                let mut command = Command::new("sh");
                command.arg("-c").arg(format!("exec env {line}"));
                command.env("BENCH_LISTEN", listen.to_string());
                command.env("BENCH_METRICS", metrics.to_string());
                command.env("BENCH_CLOUD", &cloud.url);
                command
            }
        };
        let log = File::create(folder.path().join("log"))?;
        command.stdin(Stdio::null());
        command.stdout(log.try_clone()?).stderr(log);
        let child = command.spawn();
        let child = child.with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let mut process = Process { child, folder };
        let client = process.connect(listen).await;
        Ok(Self {
            client: client.with_context(|| format!("{} did not start", program.name()))?,
            program: program.clone(),
            cloud,
            metrics,
            process,
            _api_server: api_server,
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.child.id()
    }

    pub fn cpu_clock(&self) -> CpuClock {
        CpuClock::start(Some(self.pid()))
    }

    /// Waits until the kit has taken in the lists that it was allowed.
    pub async fn rest(&self) -> Result<()> {
        let is_resting = || !self.program.rations_lists() || self.cloud.list_is_waiting();
        wait_for("the kit's next list", is_resting).await
    }

    pub async fn refresh(&self) -> Result<()> {
        let mut client = self.client.clone();
        let answer = client.refresh(request(RefreshRequest {})).await;
        answer.map(drop).context("Refresh")
    }

    /// Reads the metrics, as Prometheus would. Only the kit has to have any.
    pub async fn scrape(&self) -> Result<()> {
        let page = scrape(&self.metrics.to_string()).await;
        if let Program::Kit { .. } = self.program {
            let counts_calls = page?.contains("scalewright_calls_total{");
            ensure!(counts_calls, "the kit's metrics count no calls");
        }
        Ok(())
    }
}

impl Process {
    async fn connect(&mut self, address: SocketAddr) -> Result<Client> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let attempt = async {
                let mut client = Client::connect(format!("http://{address}")).await?;
                client.refresh(request(RefreshRequest {})).await?;
                anyhow::Ok(client)
            };
            let problem = match (attempt.await, self.child.try_wait()?) {
                (_, Some(status)) => format!("it ended with {status}"),
                (Ok(client), None) => return Ok(client),
                (Err(error), None) if Instant::now() > deadline => format!("{error:#}"),
                (Err(_), None) => {
                    sleep(POLL_INTERVAL).await;
                    continue;
                }
            };
            let log = fs::read(self.folder.path().join("log"))?;
            let end = String::from_utf8_lossy(&log[log.len().saturating_sub(2000)..]);
            bail!("{problem}. Its log ends:\n{end}");
        }
    }
}

pub async fn scrape(address: &str) -> Result<String> {
    let read = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        let mut page = String::new();
        stream.read_to_string(&mut page).await?;
        anyhow::Ok(page)
    };
    let page = timeout(PATIENCE, read).await;
    let page = page.unwrap_or_else(|late| Err(late.into()));
    page.with_context(|| format!("cannot read http://{address}/metrics"))
}

pub async fn wait_for(what: &str, has_happened: impl Fn() -> bool) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

fn beside_this_program(name: &str) -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name(name)))
}

fn free_addresses() -> Result<[SocketAddr; 2]> {
    let bind = || TcpListener::bind("127.0.0.1:0");
    let (first, second) = (bind()?, bind()?);
    Ok([first.local_addr()?, second.local_addr()?])
}

fn kit_config(cluster: &Cluster, cloud: &Cloud) -> String {
    let groups = cluster.groups.iter().map(|group| {
        json!({"id": group.id, "instanceType": "small", "zone": "zone-a", "maxSize": LARGEST_GROUP})
    });
    let config = json!({
        "cluster": cluster::NAME,
        "listInterval": "200ms",
        "listLag": "0s",
        "instanceTypes": [{"name": "small", "resources": {"cpu": 2, "memory": "4Gi"}}],
        "nodeGroups": Vec::from_iter(groups),
        "provider": {"url": cloud.url},
    });
    config.to_string()
}
