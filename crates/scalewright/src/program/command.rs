//! The command line that every provider shares.

use std::{
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use tracing::level_filters::LevelFilter;

use super::{Provider, Security, ServerFlags, failed, serve::serve, termination, validate};
use crate::{Error, ErrorKind, Result};

/// Serves a cloud to Cluster Autoscaler, and to Karpenter through the bridge.
#[derive(Parser)]
#[command(
    version,
    after_help = "Logs go to standard error. RUST_LOG sets their level, as in RUST_LOG=warn."
)]
struct Flags {
    /// The configuration, in YAML or JSON. Changes take effect at the next Refresh
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    #[command(flatten)]
    server: ServerFlags,
    /// Serve without TLS: anyone who can reach the port can delete machines
    #[arg(long, conflicts_with_all = ["tls_cert", "tls_key", "tls_client_ca"])]
    insecure: bool,
    /// The provider's certificate chain, in PEM. Changes to the three TLS files need no restart
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_client_ca"])]
    tls_cert: Option<PathBuf>,
    /// The provider's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The authorities whose client certificates are let in, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Delete each Node whose machine is confirmed gone. Needs the cargo feature `kube`
    #[arg(long)]
    remove_dead_nodes: bool,
    /// Check the configuration, TLS files and credentials, print the groups and exit. Changes nothing
    #[arg(long)]
    validate: bool,
}

pub(super) fn run(provider: Provider) -> ExitCode {
    if let Some(status) = super::server::sidecar::run_if_asked() {
        return status;
    }
    let flags = Flags::parse();
    let level = if flags.validate {
        LevelFilter::WARN
    } else {
        LevelFilter::INFO
    };
    flags.server.run(level, execute(provider, &flags))
}

async fn execute(provider: Provider, flags: &Flags) -> Result<()> {
    let security = match (&flags.tls_cert, &flags.tls_key, &flags.tls_client_ca) {
        (Some(cert), Some(key), Some(client_ca)) => Security::mutual_tls(cert, key, client_ca)?,
        _ if flags.insecure || flags.validate => Security::insecure(),
        _ => {
            let problem = "give --tls-cert, --tls-key and --tls-client-ca for mutual TLS, or --insecure to go without";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
    };
    let services = provider.load(&flags.config).await?;
    if flags.remove_dead_nodes {
        remove_dead_nodes(&services, flags.validate).await?;
    }
    if flags.validate {
        let report = validate::report(services).await?;
        return stdout()
            .write_all(report.as_bytes())
            .map_err(|error| failed("printing the groups", &error));
    }
    let shutdown = termination()?;
    serve(services, flags.server.bind().await?, security, shutdown).await
}

/// The controller keeps nothing that a sudden end could lose, so it runs until the process ends.
#[cfg(feature = "kube")]
async fn remove_dead_nodes(services: &super::Services, only_check: bool) -> Result<()> {
    let Some(core) = services.core.clone() else {
        tracing::warn!("--remove-dead-nodes has nothing to do: Karpenter removes its own Nodes");
        return Ok(());
    };
    let Some(cloud) = services.witness.clone() else {
        let problem = "--remove-dead-nodes does not work with the cloud's own groups: \
                       a machine that has left a group may still exist";
        return Err(Error::new(ErrorKind::Invalid, problem));
    };
    let controller = crate::dead_nodes::DeadNodes::connect(core, cloud).await;
    let controller = controller.map_err(|error| error.during("--remove-dead-nodes"))?;
    if only_check {
        return controller.check().await;
    }
    tokio::spawn(controller.run());
    Ok(())
}

#[cfg(not(feature = "kube"))]
async fn remove_dead_nodes(_: &super::Services, _: bool) -> Result<()> {
    let problem = "--remove-dead-nodes needs a provider that was built with `--features kube`";
    Err(Error::new(ErrorKind::Invalid, problem))
}
