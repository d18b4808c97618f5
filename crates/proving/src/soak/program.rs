//! The provider's real program, as a child process.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use tokio::{
    process::{Child, Command},
    time::{Instant, sleep},
};
use tonic::transport::{Channel, Endpoint};

const LONGEST_START: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(10);

pub struct Program {
    executable: PathBuf,
    config: PathBuf,
    log: PathBuf,
}

/// Dropping it kills the process.
pub struct Process(Child);

impl Program {
    /// Copies the executable, so that a build during the run does not change it.
    pub fn install(executable: &Path, folder: &Path, config: &str) -> Result<Self> {
        let program = Self {
            executable: folder.join("provider"),
            config: folder.join("config.json"),
            log: folder.join("provider.log"),
        };
        fs::copy(executable, &program.executable).with_context(|| {
            let path = executable.display();
            format!("cannot read {path}: `cargo xtask soak` builds it")
        })?;
        fs::write(&program.config, config)?;
        Ok(program)
    }

    /// Each process takes a free port and logs it, so that no call can reach a stranger.
    pub async fn start(&self) -> Result<(Process, Channel)> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut news = File::open(&self.log)?;
        news.seek(SeekFrom::End(0))?;
        let child = Command::new(&self.executable)
            .args(["--insecure", "--listen", "127.0.0.1:0", "--config"])
            .arg(&self.config)
            .env("RUST_LOG", "info")
            .stdin(Stdio::null())
            .stderr(log)
            .kill_on_drop(true)
            .spawn();
        let mut process = Process(child.context("cannot start the provider")?);

        let (deadline, mut bytes) = (Instant::now() + LONGEST_START, Vec::new());
        let address = loop {
            sleep(POLL).await;
            news.read_to_end(&mut bytes)?;
            let text = String::from_utf8_lossy(&bytes);
            if let Some(address) = address_once_ready(&text) {
                break address;
            }
            process.check_alive().with_context(|| text.to_string())?;
            ensure!(Instant::now() < deadline, "the provider is never ready");
        };
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
        Ok((process, endpoint.connect().await?))
    }

    /// The kit survives a panic in a provider, so only the log shows one.
    pub fn check_for_panics(&self) -> Result<()> {
        let log = fs::read(&self.log)?;
        let log = String::from_utf8_lossy(&log);
        match log.lines().find(|line| line.contains("panicked")) {
            Some(line) => bail!("the provider's log has a panic: {line}"),
            None => Ok(()),
        }
    }
}

impl Process {
    pub fn check_alive(&mut self) -> Result<()> {
        match self.0.try_wait()? {
            Some(status) => bail!("the provider ended by itself, with {status}"),
            None => Ok(()),
        }
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(mut self) -> Result<()> {
        self.check_alive()?;
        Ok(self.0.kill().await?)
    }
}

fn address_once_ready(log: &str) -> Option<SocketAddr> {
    log.lines().find(|line| line.ends_with("INFO ready"))?;
    let (_, rest) = log.split_once("INFO listening address=")?;
    rest.split_whitespace().next()?.parse().ok()
}
