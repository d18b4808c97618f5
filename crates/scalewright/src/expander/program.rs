//! An expander as a program.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use scalewright_proto::expander::FILE_DESCRIPTOR_SET;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, level_filters::LevelFilter};

use super::{Expander, LIMITS, loaded::Loaded, service::Service};
use crate::{
    Result, Security, metrics,
    model::kubernetes::invalid,
    program::{ServerFlags, termination},
    server::{Ports, Server},
};

/// Chooses among Cluster Autoscaler's scale-up options, as its gRPC expander.
#[derive(Parser)]
#[command(
    version,
    mut_arg("listen", |listen| listen.default_value("127.0.0.1:7000")),
    after_help = "Logs go to standard error. RUST_LOG sets their level, as in RUST_LOG=warn."
)]
struct Flags {
    /// The policy's configuration, in YAML or JSON. It is read again each second
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The expander's certificate chain, in PEM. Cluster Autoscaler calls only over TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The expander's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Load the configuration, and the certificate if there is one, and exit
    #[arg(long)]
    validate: bool,
    #[command(flatten)]
    server: ServerFlags,
}

/// Reads the command line, and serves the policy until SIGINT or SIGTERM.
pub fn run<E: Expander>() -> ExitCode {
    // A policy may build an HTTP client of its own.
    crate::model::crypto::install();
    let flags = Flags::parse();
    flags.server.run(LevelFilter::INFO, execute::<E>(&flags))
}

/// Serves the policy over TLS on a bound listener, until `shutdown` completes. `cert` and `key`
/// are PEM files. They and the configuration are reloaded when they change.
///
/// # Errors
///
/// Fails when the configuration or the certificate cannot be used.
pub async fn serve<E: Expander>(
    config: impl AsRef<Path>,
    listener: TcpListener,
    cert: impl AsRef<Path>,
    key: impl AsRef<Path>,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let security = Security::server_tls(cert.as_ref(), key.as_ref())?;
    let loaded = Loaded::<E>::from_file(config.as_ref().to_owned()).await?;
    serve_loaded(loaded, listener.into(), security, shutdown).await
}

async fn execute<E: Expander>(flags: &Flags) -> Result<()> {
    let files = flags.tls_cert.as_deref().zip(flags.tls_key.as_deref());
    let security = files.map(|(cert, key)| Security::server_tls(cert, key));
    let security = security.transpose()?;
    let loaded = Loaded::<E>::from_file(flags.config.clone()).await?;
    if flags.validate {
        println!("{} is valid", flags.config.display());
        return Ok(());
    }
    let problem =
        "give --tls-cert and --tls-key: Cluster Autoscaler calls an expander only over TLS";
    let security = security.ok_or_else(|| invalid(problem.to_owned()))?;
    let shutdown = termination()?;
    serve_loaded(loaded, flags.server.bind().await?, security, shutdown).await
}

async fn serve_loaded<E: Expander>(
    loaded: Loaded<E>,
    ports: Ports,
    security: Security,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let reloader = loaded.reloader.clone();
    let server = Server::new(ports, security)
        .add(Service::server(loaded.policy), FILE_DESCRIPTOR_SET)
        .limits(LIMITS)
        .gauges(move |scrape| scrape.set(&metrics::CONFIG_OK, &[], reloader.is_ok()));
    let _reloading = AbortOnDropHandle::new(tokio::spawn(loaded.reloader.follow()));
    server.readiness().set(true).await;
    info!("ready");
    server.serve(shutdown).await
}
