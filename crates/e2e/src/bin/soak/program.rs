//! The provider's real program, as a child process with its own ways to the cloud and the cluster.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail};
use scalewright_e2e::{Process, process::Signal, sandbox::replace_file};
use scalewright_lab::Cluster;
use scalewright_sim::{Entrance, Simulator, Write};
use serde_json::{Value, json};
use tonic::transport::{Channel, Endpoint};

use crate::{
    Soak,
    proxy::Proxy,
    setup::{self, Access},
};

const SERVER: &str = "/clusters/0/cluster/server";

pub struct Program {
    soak: Soak,
    folder: PathBuf,
    kubeconfig: Value,
    /// For the copies of the kubeconfig, which go when the cluster does.
    private_folder: PathBuf,
    started: usize,
}

/// Dropping it kills the process.
pub struct Replica {
    /// Its host name, by which its Leases and its files are known.
    pub name: String,
    pub channel: Channel,
    pub proxy: Proxy,
    pub process: Process,
    entrance: Entrance,
}

impl Program {
    /// Copies the executable, so that a build during the run does not change it.
    pub fn install(
        soak: &Soak,
        executable: &Path,
        cluster: &Cluster,
        folder: &Path,
    ) -> Result<Self> {
        fs::copy(executable, folder.join("provider"))?;
        Ok(Self {
            soak: *soak,
            folder: folder.to_owned(),
            kubeconfig: serde_json::from_slice(&fs::read(cluster.kubeconfig())?)?,
            private_folder: cluster.folder().to_owned(),
            started: 0,
        })
    }

    /// Each process takes a free port and logs it, so that no call can reach another program.
    pub async fn start(&mut self, sim: &Simulator, access: &Access) -> Result<Replica> {
        self.started += 1;
        let name = format!("provider-{}", self.started);
        let (entrance, (proxy, kubeconfig)) =
            (sim.add_entrance().await?, self.attach(&name).await?);
        let config = self.write_config(&name, &entrance, access)?;
        let log = self.folder.join(format!("{name}.log"));
        let mut command = Command::new(self.folder.join("provider"));
        command
            .args(["--insecure", "--listen", "127.0.0.1:0", "--config"])
            .arg(config)
            .arg("--kubeconfig")
            .arg(kubeconfig)
            // A proxy variable would lead it away from loopback.
            .env_clear()
            .envs([("RUST_LOG", "info"), ("HOSTNAME", &name)]);
        let mut process = Process::start_with_log(&mut command, &log)?;
        let address = process.address_after("INFO listening").await?;
        let channel = Endpoint::from_shared(format!("http://{address}"))?
            .connect()
            .await?;
        Ok(Replica {
            name,
            channel,
            proxy,
            process,
            entrance,
        })
    }

    /// Changes the files of a process that runs.
    pub fn configure(&self, replica: &Replica, access: &Access) -> Result<()> {
        (self.write_config(&replica.name, &replica.entrance, access)).map(drop)
    }

    fn write_config(&self, name: &str, entrance: &Entrance, access: &Access) -> Result<PathBuf> {
        let Soak { mode, list_lag, .. } = self.soak;
        let (token, path) = (
            self.folder.join("token"),
            self.folder.join(format!("{name}.json")),
        );
        let config = setup::config(mode, entrance.api_url(), access, &token, list_lag);
        replace_file(&token, &access.token)?;
        replace_file(&path, &config)?;
        Ok(path)
    }

    /// Returns a proxy to the API server, and a kubeconfig that leads through it.
    async fn attach(&self, name: &str) -> Result<(Proxy, PathBuf)> {
        let mut kubeconfig = self.kubeconfig.clone();
        let server = (kubeconfig.pointer_mut(SERVER)).context("the kubeconfig has no server")?;
        let url = server.as_str().unwrap_or_default();
        let proxy = Proxy::start(url.trim_start_matches("https://").parse()?).await?;
        *server = json!(format!("https://{}", proxy.address));
        let path = self.private_folder.join(format!("{name}.kubeconfig"));
        fs::write(&path, kubeconfig.to_string())?;
        Ok((proxy, path))
    }
}

impl Replica {
    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(&mut self) -> Result<()> {
        self.process.check_alive()?;
        self.process.signal(Signal::KILL);
        self.process.ended().await;
        // The kit survives a panic in a provider, so only the log shows one.
        match self
            .process
            .log()
            .lines()
            .find(|it| it.contains("panicked"))
        {
            Some(line) => bail!("the log of {} has a panic: {line}", self.name),
            None => Ok(()),
        }
    }

    /// All that it has asked the cloud to change. The cloud takes nothing more from it.
    pub fn into_writes(mut self) -> Vec<Write> {
        self.entrance.take_writes()
    }
}
