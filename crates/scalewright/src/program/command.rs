//! The command line that every provider shares.

use std::{
    io::{Write, stdout},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use tracing::level_filters::LevelFilter;

use super::{
    Attachment, Provider, ServerFlags, Services, machines::MachinesCommand,
    sidecar::SidecarCommand, termination, validate,
};
use crate::{Error, ErrorKind, Result, cluster::Access, error::failed, server::Security};

/// Serves a cloud to Cluster Autoscaler, and to Karpenter through the bridge.
#[derive(Parser)]
#[command(
    version,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    after_help = "Logs go to standard error. RUST_LOG sets their level, as in RUST_LOG=warn."
)]
struct Flags {
    /// The configuration, in YAML or JSON. Changes take effect at the next Refresh
    #[arg(long, value_name = "FILE", required = true)]
    config: Option<PathBuf>,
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
    /// The cluster that is being scaled. In a pod, the default is the pod's own cluster
    #[arg(long, value_name = "FILE", global = true)]
    kubeconfig: Option<PathBuf>,
    /// Attach to no cluster: nothing then stops a second provider, or a delete under running pods
    #[arg(long, conflicts_with = "kubeconfig", global = true)]
    no_cluster: bool,
    /// Leave the Nodes of machines that are gone, which needs no permission to change Nodes
    #[arg(long)]
    keep_dead_nodes: bool,
    /// Fail unless dead Nodes can be removed, and look for the cluster in KUBECONFIG too
    #[arg(long, conflicts_with_all = ["keep_dead_nodes", "no_cluster"])]
    remove_dead_nodes: bool,
    /// Check the configuration, TLS files and credentials, print the groups and exit. Changes nothing
    #[arg(long)]
    validate: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Machines(MachinesCommand),
    Sidecar(SidecarCommand),
}

impl Flags {
    fn only_looks(&self) -> bool {
        self.validate || self.command.is_some()
    }

    fn apply_to(&self, mut provider: Provider) -> Provider {
        provider.keeps_dead_nodes |= self.keep_dead_nodes;
        if let Some(path) = &self.kubeconfig {
            return provider.kubeconfig(path);
        }
        if self.no_cluster {
            return provider.no_cluster();
        }
        if self.remove_dead_nodes {
            provider.attachment = Attachment::Through(Access::Ambient);
        }
        provider
    }
}

pub(super) fn run(provider: Provider) -> ExitCode {
    let flags = Flags::parse();
    if let Some(Command::Sidecar(sidecar)) = &flags.command {
        return sidecar.run();
    }
    let level = if flags.only_looks() {
        LevelFilter::WARN
    } else {
        LevelFilter::INFO
    };
    flags
        .server
        .run(level, execute(flags.apply_to(provider), &flags))
}

async fn execute(provider: Provider, flags: &Flags) -> Result<()> {
    let security = match (&flags.tls_cert, &flags.tls_key, &flags.tls_client_ca) {
        (Some(cert), Some(key), Some(client_ca)) => Security::mutual_tls(cert, key, client_ca)?,
        _ if flags.insecure || flags.only_looks() => Security::insecure(),
        _ => {
            let problem = "give --tls-cert, --tls-key and --tls-client-ca for mutual TLS, or --insecure to go without";
            return Err(Error::new(ErrorKind::Invalid, problem));
        }
    };
    if flags.validate && flags.command.is_some() {
        let problem = "give either --validate or a command";
        return Err(Error::new(ErrorKind::Invalid, problem));
    }
    let is_trial = match &flags.command {
        Some(Command::Machines(command)) => !command.deletes(),
        _ => flags.insecure || flags.validate,
    };
    let Some(config) = &flags.config else {
        let problem = "give --config FILE before the command";
        return Err(Error::new(ErrorKind::Invalid, problem));
    };
    let api = provider.attachment.connect(is_trial).await?;
    let services = provider.load(config, api).await?;
    if flags.remove_dead_nodes {
        check_can_remove_dead_nodes(&services)?;
    }
    if flags.validate {
        let removes_nodes = provider.removes_dead_nodes(&services);
        services.cluster.check_permissions(removes_nodes).await?;
        services.cluster.attach().await?;
        print(&validate::report(&provider, &services).await?)?;
        let could_not_serve = flags.tls_cert.is_some() && !flags.no_cluster;
        if could_not_serve && services.cluster.api().is_none() {
            print(
                "no cluster was given, so no permission was checked, and outside a pod these \
                 flags would not serve: add --kubeconfig FILE, or --no-cluster\n",
            )?;
        }
        return Ok(());
    }
    if let Some(Command::Machines(command)) = &flags.command {
        services.cluster.attach().await?;
        return command.run(&provider, &services, print).await;
    }
    let (shutdown, ports) = (termination()?, flags.server.bind().await?);
    provider
        .serve_loaded(services, ports, security, shutdown)
        .await
}

fn print(text: &str) -> Result<()> {
    let written = stdout().write_all(text.as_bytes());
    written.map_err(|error| failed("printing", &error))
}

fn check_can_remove_dead_nodes(services: &Services) -> Result<()> {
    if services.refresher.is_some() && services.group_machines.is_none() {
        let problem = "--remove-dead-nodes does not work with the cloud's own groups: \
                       a machine that has left a group may still exist";
        return Err(Error::new(ErrorKind::Invalid, problem));
    }
    Ok(())
}
