//! The `bare-provider` program: flags, files and signals.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::{fs, process::ExitCode};

use anyhow::{Context, Result, bail};
use bare_provider::{Provider, serve};
use clap::Parser;
use scalewright_proto::tonic::transport::{Certificate, Identity, ServerTlsConfig};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// A Cluster Autoscaler provider for a pretend cloud, written without the kit.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The address to serve on
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8086")]
    listen: String,
    /// Serve without TLS: anyone who can connect can delete machines
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key", "tls_client_ca"])]
    insecure: bool,
    /// The server's certificate chain, as PEM
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The server's private key, as PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The authority that must have signed each client's certificate, as PEM
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .init();
    if let Err(error) = run(Flags::parse()).await {
        eprintln!("bare-provider: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(flags: Flags) -> Result<()> {
    let tls = match (&flags.tls_cert, &flags.tls_key, &flags.tls_client_ca) {
        (Some(cert), Some(key), Some(client_ca)) => Some(
            ServerTlsConfig::new()
                .identity(Identity::from_pem(read(cert)?, read(key)?))
                .client_ca_root(Certificate::from_pem(read(client_ca)?)),
        ),
        _ if flags.insecure => None,
        _ => bail!("give all of --tls-cert, --tls-key and --tls-client-ca, or --insecure"),
    };
    let provider = Provider::from_yaml(&read(&flags.config)?)
        .with_context(|| flags.config.display().to_string())?;
    let listener = TcpListener::bind(&flags.listen)
        .await
        .with_context(|| format!("cannot listen on {}", flags.listen))?;
    if flags.insecure && !listener.local_addr()?.ip().is_loopback() {
        tracing::warn!("no TLS, and not on loopback: anyone in reach can delete machines");
    }

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let shutdown = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    serve(provider, listener, tls, shutdown).await
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
