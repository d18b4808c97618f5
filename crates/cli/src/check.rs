//! `scalewright check`: holds a provider to the contract's rules.

mod karpenter;

use std::env;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use scalewright_check::{
    Check, CloudConfig, ExpanderCheck, Interrupt, KarpenterCheck, Mutation, Release, Report,
    Target, rules,
};
use scalewright_client::{Stop, Stops};

const EXAMPLES: &str = "Examples:
  scalewright check --address 127.0.0.1:8086
  scalewright check --cloud-config cloud-config.yaml --autoscaler-version 1.36
  scalewright check --address 127.0.0.1:8086 --mutate --group web
  scalewright check --address 127.0.0.1:8086 --mutate --yes --strict --format junit
  scalewright check --address 127.0.0.1:8086 --karpenter --class-parameters '{image: ubuntu}' --mutate
  scalewright check --address localhost:7000 --expander --tls-ca ca.crt

Without --refresh or --mutate it only reads, and may be pointed at a provider in use.
Exit status: 0 if the rules hold, 1 if a MUST is broken, 2 if it could not check.";

/// Check a provider, in any language, against what Cluster Autoscaler or Karpenter relies on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(clap::ArgGroup::new("uses_groups").args(["mutate", "expander"])))]
pub struct Args {
    /// Check the service that the Karpenter bridge calls, in place of Cluster Autoscaler's
    #[arg(long, conflicts_with_all = ["autoscaler_version", "refresh", "cloud_config", "group"])]
    karpenter: bool,
    /// Check a gRPC expander; --tls-ca is the file that --grpc-expander-cert names
    #[arg(long, conflicts_with_all = ["karpenter", "autoscaler_version", "refresh", "cloud_config", "cert", "key"])]
    expander: bool,
    /// Judge for one release, such as 1.36 [default: say which releases it can serve]
    #[arg(long, value_name = "VERSION")]
    autoscaler_version: Option<Release>,
    /// Also send Refresh, which may change answers that a live autoscaler is using
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    mutating: Mutating,
    #[command(flatten)]
    class: karpenter::Class,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The provider's address; with --cloud-config, a forwarded port to reach it by
    #[arg(
        long,
        value_name = "HOST:PORT",
        required_unless_present = "cloud_config"
    )]
    address: Option<String>,
    /// Take the address, certificates and deadline from the autoscaler's own file; other flags override it
    #[arg(long, value_name = "FILE")]
    cloud_config: Option<PathBuf>,
    /// The client certificate for mutual TLS, as PEM
    #[arg(long = "tls-cert", alias = "cert", value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The client certificate's private key, as PEM
    #[arg(long = "tls-key", alias = "key", value_name = "FILE")]
    key: Option<PathBuf>,
    /// The certificate authority that signed the server's certificate, as PEM
    #[arg(long = "tls-ca", alias = "cacert", value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// The name in the server's certificate [default: the address's host]
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
    /// The deadline for each call [default: 5s, the file's grpc_timeout, or 30s with --karpenter]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Creating and deleting")]
struct Mutating {
    /// Also create and delete real machines. Cluster Autoscaler may not be attached, unless with --karpenter
    #[arg(long)]
    mutate: bool,
    /// Use this group, or offer it to an expander; may be repeated [default: empty groups, or made-up ones]
    #[arg(long, value_name = "ID", requires = "uses_groups")]
    group: Vec<String>,
    /// The most machines to create in all, even if the provider is faulty
    #[arg(long, value_name = "N", requires = "mutate", default_value_t = Mutation::DEFAULT_MAX_MACHINES)]
    max_machines: u32,
    /// How long to wait each time for machines to come or go
    #[arg(long, value_name = "TIME", requires = "mutate", default_value = "10m", value_parser = humantime::parse_duration)]
    wait: Duration,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct Reporting {
    /// The form of the report
    #[arg(long, default_value = "human")]
    format: Format,
    /// Leave a rule out, such as WIRE-2; may be repeated
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = known_rule)]
    pub skip: Vec<String>,
    /// Fail on a SHOULD too
    #[arg(long)]
    pub strict: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Human,
    Json,
    Junit,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let report = if args.karpenter {
        check_for_karpenter(&args).await?
    } else if args.expander {
        check_expander(&args).await?
    } else {
        check_for_autoscaler(&args).await?
    };
    args.reporting.print(&report)
}

async fn check_for_autoscaler(args: &Args) -> Result<Report> {
    let target = args.connection.target()?;
    let mut check = Check::new(target.clone())
        .refresh(args.refresh)
        .strict(args.reporting.strict);
    if let Some(release) = args.autoscaler_version {
        check = check.release(release);
    }
    if args.mutating.mutate {
        args.mutating.confirm_for_autoscaler(target.address())?;
        check = check.mutate(args.mutating.mutation()?);
    }
    let skipped = args.reporting.skip.iter();
    Ok(skipped.fold(check, Check::skip).run().await?)
}

async fn check_for_karpenter(args: &Args) -> Result<Report> {
    let deadline = args
        .connection
        .timeout
        .unwrap_or(KarpenterCheck::USUAL_DEADLINE);
    let target = args.connection.target()?.deadline(deadline);
    let mut check = args
        .class
        .check(target.clone())?
        .strict(args.reporting.strict);
    if args.mutating.mutate {
        let sold_out = args.class.sold_out.as_deref();
        args.mutating
            .confirm_for_karpenter(target.address(), sold_out)?;
        check = check.mutate(args.mutating.mutation()?);
    }
    let skipped = args.reporting.skip.iter();
    Ok(skipped.fold(check, KarpenterCheck::skip).run().await?)
}

async fn check_expander(args: &Args) -> Result<Report> {
    let Connection {
        address, cacert, ..
    } = &args.connection;
    let mut target = Target::new(address.as_deref().unwrap_or_default());
    if let Some(root) = cacert {
        target = target.server_tls(root)?;
    }
    let check = ExpanderCheck::new(args.connection.adjust(target)).strict(args.reporting.strict);
    let check = args.mutating.group.iter().fold(check, ExpanderCheck::group);
    let skipped = args.reporting.skip.iter();
    Ok(skipped.fold(check, ExpanderCheck::skip).run().await?)
}

fn known_rule(id: &str) -> Result<String, &'static str> {
    let rule = rules::find(id).ok_or("there is no such rule; IDs look like DELETE-5")?;
    Ok(rule.id.to_owned())
}

/// Unlike `eprintln!`, survives a closed terminal, so that the clean-up still runs.
fn tell(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}

impl Connection {
    pub fn target(&self) -> Result<Target> {
        let target = match &self.cloud_config {
            Some(file) => self.target_from_file(file)?,
            None => self.target_from_flags()?,
        };
        Ok(self.adjust(target))
    }

    fn adjust(&self, mut target: Target) -> Target {
        if let Some(name) = &self.server_name {
            target = target.server_name(name);
        }
        if let Some(deadline) = self.timeout {
            target = target.deadline(deadline);
        }
        target
    }

    fn target_from_flags(&self) -> Result<Target> {
        let target = Target::new(self.address.as_deref().unwrap_or_default());
        match (&self.cert, &self.key, &self.cacert) {
            (None, None, None) => Ok(target),
            (Some(cert), Some(key), Some(ca)) => Ok(target.mutual_tls(cert, key, ca)?),
            _ => bail!("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca"),
        }
    }

    fn target_from_file(&self, file: &Path) -> Result<Target> {
        let mut config = CloudConfig::read(file)?;
        for warning in config.warnings() {
            tell(&format!("warning: {warning}"));
        }
        if let Some(path) = &self.cert {
            config = config.cert(path);
        }
        if let Some(path) = &self.key {
            config = config.key(path);
        }
        if let Some(path) = &self.cacert {
            config = config.cacert(path);
        }
        let target = config.target()?;
        Ok(match &self.address {
            Some(address) => target.via(address),
            None => target,
        })
    }
}

impl Mutating {
    fn confirm_for_autoscaler(&self, address: &str) -> Result<()> {
        let place = match self.group.as_slice() {
            [] => "empty groups".to_owned(),
            groups => groups.join(", "),
        };
        let most = self.max_machines;
        tell(&format!(
            "This check may create up to {most} machines through {address}, in {place}, and deletes them again."
        ));
        if !self.group.is_empty() {
            tell(
                "It never names a machine that is there now, but a faulty provider may delete the wrong one.",
            );
        }
        self.confirm(
            "confirmation that no autoscaler is attached",
            "The check ends early if anything else scales a group. Have you stopped the autoscaler?",
        )
    }

    fn confirm_for_karpenter(&self, address: &str, sold_out: Option<&str>) -> Result<()> {
        let most = self.max_machines;
        tell(&format!(
            "This check may create up to {most} machines of the cheapest types through {address}, under a cluster UID of its own, and deletes them again."
        ));
        if let Some(name) = sold_out {
            tell(&format!(
                "It also asks for {name:?}, and will have created one if that is not sold out after all."
            ));
        }
        self.confirm("confirmation", "Go ahead?")
    }

    fn confirm(&self, need: &str, question: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(
            io::stdin().is_terminal(),
            "--mutate needs {need}: pass --yes"
        );
        eprint!("{question} [y/N] ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            bail!("not confirmed, so nothing was sent");
        }
        Ok(())
    }

    fn mutation(&self) -> Result<Mutation> {
        let mutation = Mutation::new()
            .max_machines(self.max_machines)
            .wait(self.wait)
            .progress(tell);
        Ok(self
            .group
            .iter()
            .fold(mutation, Mutation::group)
            .interrupt(on_signals()?))
    }
}

/// A cancelled CI job or a closed terminal must clean up as Ctrl-C does.
fn on_signals() -> Result<Interrupt> {
    let (mut stops, interrupt) = (Stops::listen()?, Interrupt::default());
    let raised = interrupt.clone();
    tokio::spawn(async move {
        while stops.next().await == Stop::CleanUp {
            raised.raise();
            tell("Stopping. A second Ctrl-C abandons the clean-up, and lists what is left.");
        }
        raised.raise();
    });
    Ok(interrupt)
}

impl Reporting {
    pub fn print(&self, report: &Report) -> Result<ExitCode> {
        let no_colour = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let text = match self.format {
            Format::Human if io::stdout().is_terminal() && !no_colour => report.to_coloured(),
            Format::Human => report.to_string(),
            Format::Json => report.to_json(),
            Format::Junit => report.to_junit(),
        };
        // Machines that still cost money must not be hidden in a file.
        if !matches!(self.format, Format::Human) || !io::stdout().is_terminal() {
            for thing in &report.left_behind {
                tell(&format!("left behind: {thing}"));
            }
        }
        match io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(ExitCode::from(report.verdict().exit_code())),
        }
    }
}
