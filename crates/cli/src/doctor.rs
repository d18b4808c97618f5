//! `scalewright doctor`: compares a provider with a live cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use scalewright_check::Doctor;

use crate::check::{Connection, Reporting};

const EXAMPLES: &str = "Examples:
  scalewright doctor --address 127.0.0.1:8086
  scalewright doctor --cloud-config cloud-config.yaml --context production --strict

It lists Nodes and makes read calls to the provider. Without --refresh it changes nothing.
Exit status: 0 if they agree, 1 if a MUST is broken, 2 if they could not be compared.";

/// Compare a provider with the Nodes of a live cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The kubeconfig file [default: the one that kubectl uses]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// Send Refresh first, which may change answers that a live autoscaler is using
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    reporting: Reporting,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut doctor = Doctor::new(args.connection.target()?)
        .refresh(args.refresh)
        .strict(args.reporting.strict);
    if let Some(path) = args.kubeconfig {
        doctor = doctor.kubeconfig(path);
    }
    if let Some(name) = args.context {
        doctor = doctor.context(name);
    }
    for rule in &args.reporting.skip {
        doctor = doctor.skip(rule);
    }
    args.reporting.print(&doctor.run().await?)
}
