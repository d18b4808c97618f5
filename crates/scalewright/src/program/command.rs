//! The command line that every provider shares.

use std::{
    io::{IsTerminal, Write, stderr, stdout},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use tokio::net::TcpListener;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::EnvFilter;

use super::{Provider, Security};
use crate::{Error, ErrorKind, Result};

/// Serves a cloud to Cluster Autoscaler over externalgrpc.
#[derive(Parser)]
#[command(
    version,
    after_help = "Logs go to standard error. RUST_LOG sets their level, as in RUST_LOG=warn."
)]
struct Flags {
    /// The configuration, in YAML or JSON. Changes take effect at the next Refresh
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where to serve
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8086")]
    listen: String,
    /// Serve without TLS: anyone who can reach the port can delete machines
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key", "tls_client_ca"])]
    insecure: bool,
    /// The provider's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_client_ca"])]
    tls_cert: Option<PathBuf>,
    /// The provider's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authorities whose client certificates are let in, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Load the configuration, list the cloud once, print the groups and exit. Changes nothing
    #[arg(long)]
    validate: bool,
}

pub(super) fn run(provider: Provider) -> ExitCode {
    let flags = Flags::parse();
    start_logging(if flags.validate {
        LevelFilter::WARN
    } else {
        LevelFilter::INFO
    });
    let runtime = tokio::runtime::Runtime::new().map_err(|error| other("starting threads", &error));
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(execute(provider, flags));
        // A read from a hung file system must not keep the process alive.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn execute(provider: Provider, flags: Flags) -> Result<()> {
    let security = match (flags.tls_cert, flags.tls_key, flags.tls_client_ca) {
        (Some(cert), Some(key), Some(client_ca)) => Security::mutual_tls(cert, key, client_ca)?,
        _ if flags.insecure || flags.validate => Security::insecure(),
        _ => {
            let problem = "give --tls-cert, --tls-key and --tls-client-ca for mutual TLS, or --insecure to go without";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
    };
    if flags.validate {
        let report = super::validate::report(provider, &flags.config).await?;
        return stdout()
            .write_all(report.as_bytes())
            .map_err(|error| other("printing the groups", &error));
    }
    let shutdown = termination().map_err(|error| other("watching for signals", &error))?;
    let listener = TcpListener::bind(&flags.listen).await;
    let listener =
        listener.map_err(|error| other(&format!("cannot listen on {}", flags.listen), &error))?;
    provider
        .serve(&flags.config, listener, security, shutdown)
        .await
}

fn start_logging(default: LevelFilter) {
    let filter = EnvFilter::builder()
        .with_default_directive(default.into())
        .from_env_lossy();
    let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let logger = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
        .with_target(false);
    // It fails only when the provider's `main` has set up its own logging, which then stands.
    let _ = logger.with_ansi(colour).try_init();
}

#[cfg(unix)]
fn termination() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { drop(interrupt.recv().await) })
}

fn other(doing: &str, error: &std::io::Error) -> Error {
    Error::new(ErrorKind::Other, format!("{doing}: {error}"))
}
