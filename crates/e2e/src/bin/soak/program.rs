//! The provider's real program, as a child process with its own ways to the cloud and the cluster.

use std::{
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use scalewright_lab::Cluster;
use scalewright_sim::{Entrance, Simulator, Write};
use serde_json::{Value, json};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep},
};
use tonic::transport::{Channel, Endpoint};

use super::{
    Soak,
    proxy::Proxy,
    stage::{self, Access},
};

const LONGEST_WAIT: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(10);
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
pub struct Process {
    /// Its host name, by which its Leases and its files are known.
    pub name: String,
    pub channel: Channel,
    pub proxy: Proxy,
    entrance: Entrance,
    child: Child,
    log: PathBuf,
}

impl Program {
    /// Copies the executable, so that a build during the run does not change it.
    pub fn install(
        soak: &Soak,
        executable: &Path,
        cluster: &Cluster,
        folder: &Path,
    ) -> Result<Self> {
        fs::copy(executable, folder.join("provider")).with_context(|| {
            let path = executable.display();
            format!("cannot read {path}: `cargo xtask soak` builds it")
        })?;
        Ok(Self {
            soak: *soak,
            folder: folder.to_owned(),
            kubeconfig: serde_json::from_slice(&fs::read(cluster.kubeconfig())?)?,
            private_folder: cluster.folder().to_owned(),
            started: 0,
        })
    }

    /// Each process takes a free port and logs it, so that no call can reach a stranger.
    pub async fn start(&mut self, sim: &Simulator, access: &Access) -> Result<Process> {
        self.started += 1;
        let name = format!("provider-{}", self.started);
        let (entrance, (proxy, kubeconfig)) =
            (sim.add_entrance().await?, self.attach(&name).await?);
        let config = self.write_config(&name, &entrance, access)?;
        let log = self.folder.join(format!("{name}.log"));
        let child = Command::new(self.folder.join("provider"))
            .args(["--insecure", "--listen", "127.0.0.1:0", "--config"])
            .arg(config)
            .arg("--kubeconfig")
            .arg(kubeconfig)
            // A proxy variable would lead it away from loopback.
            .env_clear()
            .envs([("RUST_LOG", "info"), ("HOSTNAME", &name)])
            .stdin(Stdio::null())
            .stderr(File::create(&log)?)
            .kill_on_drop(true)
            .spawn();
        let mut child = child.context("cannot start the provider")?;
        let address = wait_for(&mut child, &log, "listens", listening_address).await?;
        let channel = Endpoint::from_shared(format!("http://{address}"))?
            .connect()
            .await?;
        Ok(Process {
            name,
            channel,
            proxy,
            entrance,
            child,
            log,
        })
    }

    /// Changes the files of a process that runs.
    pub fn configure(&self, process: &Process, access: &Access) -> Result<()> {
        (self.write_config(&process.name, &process.entrance, access)).map(drop)
    }

    fn write_config(&self, name: &str, entrance: &Entrance, access: &Access) -> Result<PathBuf> {
        let Soak { mode, list_lag, .. } = self.soak;
        let (token, path) = (
            self.folder.join("token"),
            self.folder.join(format!("{name}.json")),
        );
        let config = stage::config(mode, entrance.api_url(), access, &token, list_lag);
        replace(&token, &access.token)?;
        replace(&path, &config)?;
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

impl Process {
    pub fn check_alive(&mut self) -> Result<()> {
        check_alive(&mut self.child)
    }

    /// Waits until `find` finds something in its log. `what` follows the words "the provider never".
    pub async fn wait_for<T>(&mut self, what: &str, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        wait_for(&mut self.child, &self.log, what, find).await
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(&mut self) -> Result<()> {
        self.check_alive()?;
        self.child.kill().await?;
        // The kit survives a panic in a provider, so only the log shows one.
        match read(&self.log)?.lines().find(|it| it.contains("panicked")) {
            Some(line) => bail!("the log of {} has a panic: {line}", self.name),
            None => Ok(()),
        }
    }

    /// All that it has asked the cloud to change. The cloud takes nothing more from it.
    pub fn into_writes(mut self) -> Vec<Write> {
        self.entrance.take_writes()
    }
}

fn check_alive(child: &mut Child) -> Result<()> {
    match child.try_wait()? {
        Some(status) => bail!("the provider ended by itself, with {status}"),
        None => Ok(()),
    }
}

async fn wait_for<T>(
    child: &mut Child,
    log: &Path,
    what: &str,
    find: impl Fn(&str) -> Option<T>,
) -> Result<T> {
    let deadline = Instant::now() + LONGEST_WAIT;
    loop {
        let text = read(log)?;
        if let Some(found) = find(&text) {
            return Ok(found);
        }
        check_alive(child).context(text)?;
        ensure!(
            Instant::now() < deadline,
            "the provider never {what}: read {}",
            log.display()
        );
        sleep(POLL).await;
    }
}

fn read(log: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(log)?).into_owned())
}

/// In one step, as a kubelet updates a mounted Secret.
fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("new");
    fs::write(&draft, text)?;
    Ok(fs::rename(draft, path)?)
}

fn listening_address(log: &str) -> Option<SocketAddr> {
    let (_, rest) = log.split_once("INFO listening address=")?;
    let (address, _) = rest.split_once(char::is_whitespace)?;
    address.parse().ok()
}
