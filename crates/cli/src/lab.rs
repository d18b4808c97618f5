//! `scalewright lab`: a real autoscaler and control plane around a provider.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use scalewright_lab::timeline::Entry;
use scalewright_lab::{
    AUTOSCALER_REPOSITORY, CONDA_FORGE, Cluster, Installer, Lab, MutualTls, Provider, Workload,
    check_autoscaler, printable,
};
use tokio::signal::unix::{SignalKind, signal};

const EXAMPLES: &str = "Examples:
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.36.1 --scenario grow-and-shrink
  scalewright lab --address 127.0.0.1:8086 --autoscaler ./cluster-autoscaler --workload shop.yaml
  scalewright lab --address 127.0.0.1:8086 --autoscaler-version 1.34.1 -- --expander=price

Exit status: 0 the scenario passed, 1 it failed, 2 the lab could not run, 130 it was interrupted.";

const INTERRUPTED: u8 = 130;

/// Run a real Cluster Autoscaler against your provider, in a throw-away cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("which-autoscaler").required(true))]
pub struct Args {
    /// Your provider, on loopback. Its groups must be empty
    #[arg(long, value_name = "HOST:PORT")]
    address: String,

    /// A Cluster Autoscaler program
    #[arg(long, value_name = "PATH", group = "which-autoscaler")]
    autoscaler: Option<PathBuf>,

    /// Take Cluster Autoscaler out of this release's image, such as 1.36.1
    #[arg(long, value_name = "VERSION", group = "which-autoscaler")]
    autoscaler_version: Option<String>,

    /// Run a scenario and exit, instead of staying up
    #[arg(long, value_name = "NAME")]
    scenario: Option<Scenario>,

    /// Apply these manifests. A scenario uses them in place of its own pods
    #[arg(long, value_name = "FILE")]
    workload: Option<PathBuf>,

    /// How long a scenario waits for growth, and then for shrinking
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = humantime::parse_duration, requires = "scenario")]
    timeout: Duration,

    /// Leave the Node of a machine that is gone, for your own controller to remove
    #[arg(long)]
    keep_nodes: bool,

    /// Save the timeline as JSON
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,

    /// Keep each program's log in this folder
    #[arg(long, value_name = "DIR")]
    logs: Option<PathBuf>,

    /// Also show the calls that only read
    #[arg(long, short)]
    verbose: bool,

    /// Flags for the autoscaler
    #[arg(last = true, value_name = "AUTOSCALER_FLAGS")]
    flags: Vec<String>,

    #[command(flatten)]
    tls: Tls,

    #[command(flatten)]
    downloads: Downloads,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Mutual TLS")]
struct Tls {
    /// The client certificate to show the provider, as PEM
    #[arg(long, value_name = "FILE", requires_all = ["tls_key", "tls_ca"])]
    tls_cert: Option<PathBuf>,

    /// That certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// The authority that signed the provider's certificate, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Downloads")]
struct Downloads {
    /// Where programs are kept [default: ~/.cache/scalewright]
    #[arg(
        long,
        value_name = "DIR",
        env = "SCALEWRIGHT_CACHE",
        hide_env_values = true
    )]
    cache: Option<PathBuf>,

    /// Where etcd and Kubernetes come from, if they are not on PATH
    #[arg(long, value_name = "URL", default_value = CONDA_FORGE)]
    conda_channel: String,

    /// Where --autoscaler-version finds its image
    #[arg(long, value_name = "REPOSITORY", default_value = AUTOSCALER_REPOSITORY)]
    autoscaler_repository: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scenario {
    /// Pods arrive and get machines; then they leave, and the machines must go too
    GrowAndShrink,
}

/// A lab whose autoscaler has not started yet.
struct Prepared {
    lab: Lab,
    autoscaler: PathBuf,
    workload: Option<Workload>,
    installed: Instant,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    // An error may quote a provider, a registry or a program's log.
    run_until_stopped(&args)
        .await
        .map_err(|error| anyhow::anyhow!(printable_lines(&error)))
}

async fn run_until_stopped(args: &Args) -> Result<ExitCode> {
    let mut stop = Box::pin(stop_signal()?);
    let prepared = tokio::select! {
        prepared = prepare(args) => prepared?,
        () = &mut stop => return Ok(INTERRUPTED.into()),
    };
    let outcome = tokio::select! {
        outcome = drive(&prepared, args) => outcome,
        () = &mut stop => Ok(args.scenario.map_or(ExitCode::SUCCESS, |_| INTERRUPTED.into())),
    };

    let ending = prepared.lab.stop().await;
    match ending.leftovers {
        Ok(machines) if machines.is_empty() => say("The provider has no machines left."),
        Ok(machines) => say(format_args!(
            "The provider still has these. The lab does not delete them, and a real cloud bills for them:\n  {}",
            machines.join("\n  ")
        )),
        Err(error) => say(format_args!("warning: {error:#}")),
    }
    let Some(file) = &args.timeline else {
        return outcome;
    };
    let saved = fs::write(file, ending.timeline.to_json()?)
        .with_context(|| format!("cannot write {}", file.display()));
    outcome.and_then(|code| saved.map(|()| code))
}

/// Finds the user's mistakes first, and only then downloads and starts anything.
async fn prepare(args: &Args) -> Result<Prepared> {
    let workload = args.workload.as_deref().map(read_workload).transpose()?;
    if let Some(program) = &args.autoscaler {
        check_autoscaler(program, &args.flags)?;
    }
    let provider = Provider::new(&args.address, args.tls.read()?.as_ref())?;
    provider.ensure_empty().await?;
    if let Some(file) = &args.timeline {
        // Not emptied: an earlier timeline stays until there is a new one.
        File::options()
            .create(true)
            .append(true)
            .open(file)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }

    let downloads = &args.downloads;
    let cache = downloads
        .cache
        .clone()
        .map_or_else(Installer::default_cache, Ok)?;
    let installer = Installer::new(cache).with_channel(&downloads.conda_channel);
    let autoscaler = match &args.autoscaler_version {
        Some(version) => {
            installer
                .autoscaler(&downloads.autoscaler_repository, version)
                .await?
        }
        None => args
            .autoscaler
            .clone()
            .context("give --autoscaler or --autoscaler-version")?,
    };
    let programs = installer.control_plane().await?;

    let installed = Instant::now();
    say("Starting etcd, the API server, the scheduler, the controller manager and the autoscaler.");
    let cluster = Cluster::start(&programs, args.logs.as_deref()).await?;
    let verbose = args.verbose;
    let show = move |entry: &Entry| {
        if verbose || entry.is_notable() {
            say(entry);
        }
    };
    let lab = Lab::start(cluster, provider, show).await?;
    if args.keep_nodes {
        lab.keep_nodes();
    }
    Ok(Prepared {
        lab,
        autoscaler,
        workload,
        installed,
    })
}

async fn drive(prepared: &Prepared, args: &Args) -> Result<ExitCode> {
    let Prepared {
        lab,
        autoscaler,
        workload,
        installed,
    } = prepared;
    lab.start_autoscaler(autoscaler, &args.flags).await?;
    say(format_args!(
        "Ready after {:.1} s.",
        installed.elapsed().as_secs_f64()
    ));

    let Some(Scenario::GrowAndShrink) = args.scenario else {
        let kubeconfig = lab
            .cluster()
            .kubeconfig()
            .display()
            .to_string()
            .replace('\'', r"'\''");
        say(format_args!(
            "Ctrl-C ends the lab. To use it from another terminal:\n  export KUBECONFIG='{kubeconfig}'"
        ));
        if let Some(workload) = workload {
            workload.apply(lab.cluster()).await?;
        }
        return Err(lab.run().await);
    };
    match lab.grow_and_shrink(workload.as_ref(), args.timeout).await {
        Ok(()) => {
            say("grow-and-shrink passed.");
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => {
            say(format_args!(
                "grow-and-shrink failed: {}",
                printable_lines(&error)
            ));
            Ok(ExitCode::FAILURE)
        }
    }
}

impl Tls {
    fn read(&self) -> Result<Option<MutualTls>> {
        let (Some(certificate), Some(key), Some(authority)) =
            (&self.tls_cert, &self.tls_key, &self.tls_ca)
        else {
            return Ok(None);
        };
        Ok(Some(MutualTls::new(
            read(certificate)?,
            read(key)?,
            read(authority)?,
        )))
    }
}

fn read_workload(file: &Path) -> Result<Workload> {
    Workload::parse(&read(file)?).with_context(|| format!("cannot use {}", file.display()))
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Listens from now on for Ctrl-C, `kill`, and a terminal that closes.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

fn printable_lines(error: &anyhow::Error) -> String {
    format!("{error:#}")
        .lines()
        .map(printable)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A reader that has gone must not stop a scenario halfway, with machines running.
fn say(line: impl Display) {
    writeln!(io::stdout(), "{line}").ok();
}
