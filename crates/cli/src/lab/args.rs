//! The flags of `scalewright lab`, and the files that they name.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use scalewright_lab::{
    AUTOSCALER_REPOSITORY, CONDA_FORGE, DEBIAN_MIRROR, Expander, MutualTls, NodeClass, Parameters,
    Workload,
};

use super::guests::GuestFlags;
use crate::class_flags;

const EXAMPLES: &str = "Examples:
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.36.1 --scenario grow-and-shrink
  scalewright lab --address 127.0.0.1:8086 --autoscaler ./cluster-autoscaler --workload shop.yaml
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.34.1 -- --expander=price
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.36.1 --expander ./my-expander
  scalewright lab --address 127.0.0.1:8086 --karpenter ./karpenter-bridge --scenario grow-and-shrink
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.36.1 \\
      --provider './my-provider --config config.yaml --insecure --kubeconfig $LAB_KUBECONFIG'

Exit status: 0 the scenario passed, 1 it failed, 2 the lab could not run, 130 it was interrupted.";

/// Run a real Cluster Autoscaler or Karpenter against your provider, in a throw-away cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("which-autoscaler").required(true))]
pub struct Args {
    /// Your provider, on loopback. Its groups must be empty
    #[arg(long, value_name = "HOST:PORT", required_unless_present = "native")]
    pub address: Option<String>,

    /// A shell command that starts your provider at --address. $LAB_KUBECONFIG names the lab's cluster
    #[arg(long, value_name = "COMMAND")]
    pub provider: Option<String>,

    /// A Cluster Autoscaler program
    #[arg(long, value_name = "PATH", group = "which-autoscaler")]
    pub autoscaler: Option<PathBuf>,

    /// Take Cluster Autoscaler out of this release's image, such as 1.36.1
    #[arg(long, value_name = "VERSION", group = "which-autoscaler")]
    pub autoscaler_version: Option<String>,

    /// Run Karpenter instead: the karpenter-bridge program
    #[arg(long, value_name = "PATH", group = "which-autoscaler")]
    pub karpenter: Option<PathBuf>,

    /// That program is a native provider, and these files hold its CRDs, NodeClass and NodePool
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "karpenter")]
    #[arg(conflicts_with_all = ["address", "provider", "autoscaler", "autoscaler_version", "keep_nodes", "guests", "Class", "Tls"])]
    pub native: Vec<PathBuf>,

    /// Run a scenario and exit, instead of staying up
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<Scenario>,

    /// Apply these manifests. A scenario uses them in place of its own pods
    #[arg(long, value_name = "FILE")]
    pub workload: Option<PathBuf>,

    /// How long a scenario waits for growth, and then for shrinking. With --guests, 20m
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration, requires = "scenario")]
    #[arg(default_value_if("guests", "true", "20m"))]
    pub timeout: Duration,

    /// Leave the Node of a machine that is gone, for your own controller to remove
    #[arg(long)]
    pub keep_nodes: bool,

    /// Save the timeline as JSON
    #[arg(long, value_name = "FILE")]
    pub timeline: Option<PathBuf>,

    /// Keep each program's log in this folder
    #[arg(long, value_name = "DIR")]
    pub logs: Option<PathBuf>,

    /// Also show the calls that only read
    #[arg(long, short)]
    pub verbose: bool,

    /// Flags for Cluster Autoscaler or the bridge
    #[arg(last = true, value_name = "AUTOSCALER_FLAGS")]
    pub flags: Vec<String>,

    #[command(flatten)]
    pub class: Class,

    #[command(flatten)]
    pub expander: ExpanderFlags,

    #[command(flatten)]
    pub guests: GuestFlags,

    #[command(flatten)]
    pub tls: Tls,

    #[command(flatten)]
    pub downloads: Downloads,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Karpenter")]
#[group(conflicts_with_all = ["autoscaler", "autoscaler_version"])]
pub struct Class {
    /// The parameters of the lab's NodeClass, as YAML or JSON, or @FILE
    #[arg(long, value_name = "YAML", default_value = "{}", value_parser = class_flags::parameters)]
    class_parameters: Parameters,

    /// Give that class a Secret, with this file's content under this key. May be repeated
    #[arg(long, value_name = "KEY=FILE")]
    class_secret: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Expander")]
#[group(conflicts_with = "karpenter")]
pub struct ExpanderFlags {
    /// A gRPC expander to start, with --listen, --tls-cert and --tls-key. The lab makes the certificate
    #[arg(long, value_name = "PATH")]
    expander: Option<PathBuf>,

    /// Passed to that program as its --config
    #[arg(long, value_name = "FILE", requires = "expander")]
    expander_config: Option<PathBuf>,

    /// Or an expander that you have started, on loopback
    #[arg(long, value_name = "HOST:PORT", requires = "expander_ca", conflicts_with_all = ["expander", "expander_config"])]
    expander_address: Option<String>,

    /// The certificate authority that signed that expander's certificate, as PEM
    #[arg(
        long,
        value_name = "FILE",
        requires = "expander_address",
        conflicts_with = "expander"
    )]
    expander_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Mutual TLS")]
pub struct Tls {
    /// The client certificate to show the provider, as PEM
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_ca"])]
    tls_cert: Option<PathBuf>,

    /// That certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The certificate authority that signed the provider's certificate, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Downloads")]
pub struct Downloads {
    /// Where programs are kept [default: ~/.cache/scalewright]
    #[arg(
        long,
        value_name = "DIR",
        env = "SCALEWRIGHT_CACHE",
        hide_env_values = true
    )]
    pub cache: Option<PathBuf>,

    /// Where etcd and Kubernetes come from, if they are not on PATH
    #[arg(long, value_name = "URL", default_value = CONDA_FORGE)]
    pub conda_channel: String,

    /// Where the packages of the guests' image come from
    #[arg(long, value_name = "URL", default_value = DEBIAN_MIRROR)]
    pub debian_mirror: String,

    /// Where --autoscaler-version finds its image
    #[arg(long, value_name = "REPOSITORY", default_value = AUTOSCALER_REPOSITORY)]
    pub autoscaler_repository: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scenario {
    /// Pods arrive and get machines; then they leave, and the machines must go too
    GrowAndShrink,
}

impl Class {
    pub fn read(&self) -> Result<NodeClass> {
        let mut class = NodeClass::new(self.class_parameters.clone());
        for (key, value) in class_flags::secret("--class-secret", &self.class_secret)? {
            class = class.with_secret(key, value)?;
        }
        Ok(class)
    }
}

impl ExpanderFlags {
    pub fn read(&self) -> Result<Option<Expander>> {
        let expander = match (&self.expander, &self.expander_address, &self.expander_ca) {
            (Some(program), ..) => Expander::program(program, self.expander_config.as_deref())?,
            (_, Some(address), Some(ca)) => {
                Expander::at(address, MutualTls::read_anonymous(ca)?.ca)?
            }
            _ => return Ok(None),
        };
        Ok(Some(expander))
    }
}

impl Tls {
    pub fn read(&self) -> Result<Option<MutualTls>> {
        let (Some(certificate), Some(key), Some(ca)) =
            (&self.tls_cert, &self.tls_key, &self.tls_ca)
        else {
            return Ok(None);
        };
        Ok(Some(MutualTls::read(certificate, key, ca)?))
    }
}

pub fn read_workload(file: &Path) -> Result<Workload> {
    let text =
        fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    Workload::parse(&text).with_context(|| format!("cannot use {}", file.display()))
}
