//! A simulated cloud, and the provider's program running against it.

use std::{
    fs,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use scalewright::proto::externalgrpc::{self as pb, cloud_provider_client::CloudProviderClient};
use scalewright_sim::{Cloud, Plant, Simulator};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::{Child, Command},
    time::{sleep, timeout},
};
use tonic::transport::Channel;

pub const PATIENCE: Duration = Duration::from_secs(120);

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let holds = async {
        while !condition().await {
            sleep(Duration::from_millis(50)).await;
        }
    };
    let waited = timeout(PATIENCE, holds).await;
    waited.unwrap_or_else(|_| panic!("gave up waiting for {what}"));
}

pub struct Site {
    pub sim: Simulator,
    pub config: Value,
    folder: TempDir,
}

pub fn group(id: &str, instance_type: &str) -> Value {
    json!({
        "id": id, "instanceType": instance_type, "zone": "nyc3", "maxSize": 30,
        "provider": {"image": "ubuntu-24-04-x64"},
    })
}

/// Running machines with the marks of the group `web`.
pub fn marked(count: usize) -> Plant {
    Plant::new(count)
        .tag("scalewright-cluster:demo")
        .tag("scalewright-owner:cluster-autoscaler")
        .tag("scalewright-group:web")
}

impl Site {
    pub async fn new() -> Self {
        let sim = Simulator::start(Cloud::DigitalOcean).await.unwrap();
        let config = json!({
            "cluster": "demo",
            "credentials": {"token": {"file": "token"}},
            "provider": {"apiUrl": sim.api_url()},
            "listInterval": "1s",
            "listLag": "1s",
            "maxStaleness": "5m",
            "nodeGroups": [group("web", "s-2vcpu-4gb")],
        });
        let site = Self {
            sim,
            config,
            folder: tempfile::tempdir().unwrap(),
        };
        site.write("token", &site.sim.token());
        site.save();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path("next"), content).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub fn save(&self) {
        self.write("config.json", &self.config.to_string());
    }

    /// It can reach only the cluster of a `kubeconfig` that a test has put in the folder.
    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_drilled-provider"));
        command.args(["--config", "config.json"]);
        command.args(flags.split_whitespace());
        command.env_clear().env("KUBECONFIG", "kubeconfig");
        command.current_dir(&self.folder).kill_on_drop(true);
        command.stdin(Stdio::null());
        command
    }

    /// Runs the program to its end: what it printed, or its complaint.
    pub async fn run(&self, flags: &str) -> Result<String, String> {
        let output = timeout(PATIENCE, self.command(flags).output()).await;
        let output = output.unwrap().unwrap();
        match output.status.code() {
            Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
            _ => Err(String::from_utf8(output.stderr).unwrap()),
        }
    }

    pub async fn launch(&self, flags: &str) -> Program {
        let log = NamedTempFile::new().unwrap();
        let ports = "--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --log-format json";
        let mut command = self.command(&format!("{ports} {flags}"));
        let mut program = Program {
            child: command.stderr(log.reopen().unwrap()).spawn().unwrap(),
            log,
            address: String::new(),
            metrics_address: String::new(),
        };
        let field = |line: Value, key: &str| line[key].as_str().unwrap().to_owned();
        program.address = field(program.until_logged("listening").await, "address");
        program.metrics_address = field(program.until_logged("serving metrics").await, "at");
        program
    }

    pub async fn start(&self, flags: &str) -> Program {
        let program = self.launch(flags).await;
        until("readiness", async || program.get("/readyz").await.0 == 200).await;
        program
    }
}

pub struct Program {
    pub child: Child,
    pub address: String,
    pub metrics_address: String,
    log: NamedTempFile,
}

impl Program {
    /// The log's lines whose message starts so. Every whole line must be JSON.
    pub fn logged(&self, start: &str) -> Vec<Value> {
        let log = fs::read_to_string(&self.log).unwrap();
        let whole = log.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        let lines = whole.map(|line| serde_json::from_str::<Value>(line).expect(line));
        lines
            .filter(|line| line["message"].as_str().unwrap().starts_with(start))
            .collect()
    }

    pub async fn until_logged(&self, start: &str) -> Value {
        until(start, async || !self.logged(start).is_empty()).await;
        self.logged(start).remove(0)
    }

    pub async fn get(&self, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.metrics_address).await.unwrap();
        let request = format!("GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    /// The value of one series, written as in a scrape but without the prefix.
    pub async fn metric(&self, series: &str) -> Option<f64> {
        let (prefix, (_, text)) = (format!("scalewright_{series} "), self.get("/metrics").await);
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
        Some(value.parse().unwrap())
    }

    pub async fn until_metric(&self, series: &str, holds: impl Fn(f64) -> bool) {
        until(series, async || {
            self.metric(series).await.is_some_and(&holds)
        })
        .await;
    }

    pub fn channel(&self) -> Channel {
        let endpoint = Channel::from_shared(format!("http://{}", self.address));
        endpoint.unwrap().connect_lazy()
    }

    pub fn caller(&self) -> Caller {
        Caller(CloudProviderClient::new(self.channel()))
    }

    pub async fn terminate(&self) {
        let command = format!("kill -TERM {}", self.child.id().unwrap());
        let sent = Command::new("sh").args(["-c", &command]).status().await;
        assert!(sent.unwrap().success());
    }

    pub async fn exit(&mut self) -> ExitStatus {
        timeout(PATIENCE, self.child.wait()).await.unwrap().unwrap()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}

/// Makes Cluster Autoscaler's calls.
pub struct Caller(pub CloudProviderClient<Channel>);

impl Caller {
    pub async fn refresh(&mut self) {
        self.0.refresh(pb::RefreshRequest {}).await.unwrap();
    }

    pub async fn increase(&mut self, group: &str, delta: i32) -> Result<(), tonic::Status> {
        let id = group.to_owned();
        let request = pb::NodeGroupIncreaseSizeRequest { id, delta };
        self.0.node_group_increase_size(request).await.map(drop)
    }

    pub async fn delete(&mut self, group: &str, ids: &[String]) -> Result<(), tonic::Status> {
        let node = |id: &String| pb::ExternalGrpcNode {
            provider_id: id.clone(),
            ..Default::default()
        };
        let request = pb::NodeGroupDeleteNodesRequest {
            id: group.to_owned(),
            nodes: ids.iter().map(node).collect(),
        };
        self.0.node_group_delete_nodes(request).await.map(drop)
    }

    /// Refreshes until the group has exactly this many instances, all running.
    pub async fn until_running(&mut self, group: &str, count: usize) -> Vec<String> {
        let mut instances = Vec::new();
        let runs = |instance: &pb::Instance| {
            let state = instance.status.as_ref().map(|it| it.instance_state());
            state == Some(pb::instance_status::InstanceState::InstanceRunning)
        };
        until(&format!("{count} machines in {group}"), async || {
            self.refresh().await;
            let request = pb::NodeGroupNodesRequest { id: group.into() };
            let answer = self.0.node_group_nodes(request).await.unwrap();
            instances = answer.into_inner().instances;
            instances.len() == count && instances.iter().all(runs)
        })
        .await;
        instances.into_iter().map(|it| it.id).collect()
    }
}
