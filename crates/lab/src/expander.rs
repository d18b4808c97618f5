//! A gRPC expander beside Cluster Autoscaler.

use std::ffi::OsString;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use scalewright_client::{Target, Tls, handshake};
use tokio::net::TcpStream;
use tonic::transport::Channel;

use crate::cluster::START_LIMIT;
use crate::flags::name_of;
use crate::install::is_executable;
use crate::pass_through::{Guard, PassThrough};
use crate::{Lab, loopback, pki};

const NAME: &str = "expander";

/// The expander that a lab's Cluster Autoscaler asks first.
pub struct Expander(Source);

enum Source {
    Program {
        program: PathBuf,
        config: Option<PathBuf>,
    },
    Served(Target),
}

impl Expander {
    /// A program for the lab to start, with `--listen`, `--tls-cert` and `--tls-key`, and with
    /// `--config` if there is a `config`. The lab makes the certificate.
    pub fn program(program: &Path, config: Option<&Path>) -> Result<Self> {
        ensure!(
            is_executable(program),
            "the expander {} is not an executable file",
            program.display()
        );
        if let Some(config) = config {
            File::open(config).with_context(|| format!("cannot read {}", config.display()))?;
        }
        Ok(Self(Source::Program {
            program: program.to_owned(),
            config: config.map(path::absolute).transpose()?,
        }))
    }

    /// One that already listens at a `HOST:PORT` on loopback. `ca` is the certificate authority
    /// that signed its certificate, as PEM. It is not contacted yet.
    pub fn at(address: &str, ca: impl AsRef<[u8]>) -> Result<Self> {
        let target = loopback::target(address, Some(Tls::anonymous(ca.as_ref())))?;
        Ok(Self(Source::Served(target)))
    }

    /// Fails if, with these flags, the autoscaler would never ask the expander.
    pub fn check_flags(flags: &[String]) -> Result<()> {
        for (index, flag) in flags.iter().enumerate() {
            let name = name_of(flag).unwrap_or_default();
            ensure!(
                !name.starts_with("grpc-expander-"),
                "the lab sets the autoscaler's --{name} itself when it is given an expander"
            );
            let next = flags.get(index + 1).map_or("", String::as_str);
            let chain = flag.split_once('=').map_or(next, |(_, value)| value);
            ensure!(
                name != "expander" || chain.split(',').any(|link| link == "grpc"),
                "the autoscaler's --expander={chain} leaves out grpc, so it would never ask your expander"
            );
        }
        Ok(())
    }
}

impl Lab {
    /// Starts the expander, or connects to it, and records its calls from now on.
    ///
    /// Call this before [`start_autoscaler`](Self::start_autoscaler), which then runs with
    /// `--expander=grpc,least-waste`.
    pub async fn start_expander(&self, expander: &Expander) -> Result<()> {
        let channel = match &expander.0 {
            Source::Program { program, config } => self.run_expander(program, config).await?,
            Source::Served(target) => connect(target).await?,
        };
        let shared = self.shared.clone();
        let front = PassThrough::start(channel, Guard::ServerTls, shared, &mut self.tasks.lock())?;
        let ca = front.tls.map(|tls| tls.ca).unwrap_or_default();
        fs::write(self.cluster().folder().join("expander-ca.pem"), ca)?;
        self.shared.state.lock().expander_flags = vec![
            "--expander=grpc,least-waste".to_owned(),
            format!("--grpc-expander-url={}", front.address),
            "--grpc-expander-cert=expander-ca.pem".to_owned(),
        ];
        Ok(())
    }

    /// Kills an expander that the lab started. The lab goes on, and so does the autoscaler.
    pub fn stop_expander(&self) {
        self.cluster().kill(NAME);
    }

    async fn run_expander(&self, program: &Path, config: &Option<PathBuf>) -> Result<Channel> {
        let identity = pki::loopback_identity()?;
        let folder = self.cluster().folder();
        fs::write(folder.join("expander.crt"), &identity.certificate)?;
        fs::write(folder.join("expander.key"), &identity.key)?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut args = [
            "--listen",
            &address,
            "--tls-cert",
            "expander.crt",
            "--tls-key",
            "expander.key",
        ]
        .map(OsString::from)
        .to_vec();
        if let Some(config) = config {
            args.extend(["--config".into(), config.into()]);
        }
        self.stop_expander();
        self.cluster().spawn(NAME, program, args)?;
        let listens = || async { TcpStream::connect(&address).await.is_ok() };
        self.cluster()
            .wait_until("the expander to listen", START_LIMIT, listens)
            .await?;
        let tls = Tls::anonymous(identity.ca);
        connect(&loopback::target(&address, Some(tls))?).await
    }
}

/// The autoscaler would pass over an expander that it cannot reach, and say nothing.
async fn connect(target: &Target) -> Result<Channel> {
    if let Err(cause) = handshake(target).await {
        bail!("cannot reach the expander at {}: {cause}", target.address());
    }
    Ok(target.endpoint()?.connect_lazy())
}
