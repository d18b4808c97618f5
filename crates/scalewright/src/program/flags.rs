//! What every program of the kit starts with: its shared flags, logs, threads and signals.

use std::process::ExitCode;

use tokio::net::TcpListener;
use tracing::{error, level_filters::LevelFilter};

use super::logging::{self, LogFormat};
use crate::{Result, error::failed, server::Ports};

#[derive(Clone, clap::Args)]
pub(crate) struct ServerFlags {
    /// Where to serve
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8086")]
    listen: String,
    /// Also serve /metrics, /healthz and /readyz here, in plain HTTP and to anyone
    #[arg(long, value_name = "HOST:PORT")]
    metrics_listen: Option<String>,
    /// How to write logs
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
}

impl ServerFlags {
    /// Runs a program to its end, with logs at `level` unless `RUST_LOG` says otherwise.
    pub fn run(&self, level: LevelFilter, program: impl Future<Output = Result<()>>) -> ExitCode {
        logging::start(self.log_format, level);
        let runtime = tokio::runtime::Runtime::new();
        let runtime = runtime.map_err(|error| failed("starting threads", &error));
        let result = runtime.and_then(|runtime| {
            let result = runtime.block_on(program);
            // A read from a hung file system must not keep the process alive.
            runtime.shutdown_background();
            result
        });
        let Err(error) = result else {
            return ExitCode::SUCCESS;
        };
        match self.log_format {
            LogFormat::Json if tracing::enabled!(tracing::Level::ERROR) => error!("{error}"),
            _ => eprintln!("error: {error}"),
        }
        ExitCode::FAILURE
    }

    pub async fn bind(&self) -> Result<Ports> {
        let grpc = bind(&self.listen).await?;
        let metrics = match &self.metrics_listen {
            Some(address) => Some(bind(address).await?),
            None => None,
        };
        Ok(Ports { grpc, metrics })
    }
}

async fn bind(address: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.map_err(|error| failed(&format!("cannot listen on {address}"), &error))
}

/// Completes at SIGINT or SIGTERM. From this call on, neither ends the process by itself.
#[cfg(unix)]
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let watch = |kind| signal(kind).map_err(|error| failed("watching for signals", &error));
    let mut terminate = watch(SignalKind::terminate())?;
    let mut interrupt = watch(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn termination() -> Result<impl Future<Output = ()>> {
    let interrupt = tokio::signal::windows::ctrl_c();
    let mut interrupt = interrupt.map_err(|error| failed("watching for signals", &error))?;
    Ok(async move { drop(interrupt.recv().await) })
}
