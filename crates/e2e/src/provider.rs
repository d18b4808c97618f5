//! The DigitalOcean provider's real program, running in a sandbox.

use std::process::Command;

use scalewright_sim::Cloud;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::transport::Channel;

use crate::{
    Caller, Process, Sandbox, eventually,
    process::{self, Signal},
    until, workspace,
};

impl Sandbox {
    /// DigitalOcean with the group `web`, paced for a program that runs by the real clock.
    pub async fn for_program() -> Self {
        let config = json!({
            "credentials": {"token": {"file": "token"}},
            "listInterval": "1s",
            "listLag": "1s",
            "maxStaleness": "5m",
            "nodeGroups": [Self::group("web", "s-2vcpu-4gb")],
        });
        Self::new(Cloud::DigitalOcean, config).await
    }

    /// An entry of its `nodeGroups`.
    pub fn group(id: &str, instance_type: &str) -> Value {
        json!({
            "id": id, "instanceType": instance_type, "zone": "nyc3", "maxSize": 30,
            "provider": {"image": "ubuntu-24-04-x64"},
        })
    }

    /// It can reach only the cluster of a `kubeconfig` that a test has put in the folder.
    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(workspace::program("digitalocean-provider"));
        command.args(["--config", "config.json"]);
        command.args(flags.split_whitespace());
        command.env_clear().env("KUBECONFIG", "kubeconfig");
        command.current_dir(self.path("."));
        command
    }

    /// Runs the program to its end: what it printed, or its complaint.
    pub async fn run(&self, flags: &str) -> Result<String, String> {
        process::run(self.command(flags)).await
    }

    /// Starts the program, and waits until it listens.
    pub async fn launch(&self, flags: &str) -> ProviderProcess {
        let ports = "--listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0 --log-format json";
        let mut process = Process::start(&mut self.command(&format!("{ports} {flags}")));
        ProviderProcess {
            address: process.address_after("listening").await.unwrap(),
            metrics_address: process.address_after("serving metrics").await.unwrap(),
            process,
        }
    }

    /// Starts the program, and waits until it is ready.
    pub async fn start(&self, flags: &str) -> ProviderProcess {
        let program = self.launch(flags).await;
        until("readiness", async || program.get("/readyz").await.0 == 200).await;
        program
    }
}

pub struct ProviderProcess {
    pub process: Process,
    pub address: String,
    pub metrics_address: String,
}

impl ProviderProcess {
    /// The log's lines whose message starts so. Every line must be JSON.
    pub fn logged(&self, start: &str) -> Vec<Value> {
        let log = self.process.log();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).expect(line))
            .filter(|line| line["message"].as_str().unwrap().starts_with(start))
            .collect()
    }

    pub async fn until_logged(&self, start: &str) -> Value {
        eventually(start, async || self.logged(start).into_iter().next()).await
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

    /// A new connection.
    pub fn channel(&self) -> Channel {
        self.caller().0
    }

    pub fn caller(&self) -> Caller {
        Caller::to(&self.address)
    }

    /// Unlike a kill, it leaves the Lease free for the next process.
    pub async fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert!(self.process.ended().await.success());
    }
}
