//! `scalewright lab`: a real autoscaler and control plane around a provider.

mod args;
mod guests;
mod native;

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use scalewright_client::text::printable;
use scalewright_client::{Stop, Stops};
use scalewright_lab::timeline::Entry;
use scalewright_lab::{
    Cluster, Expander, Installer, Lab, Provider, Workload, check_autoscaler, check_karpenter,
};
use scalewright_sim::Simulator;

pub use self::args::Args;
use self::args::{Scenario, read_workload};

const INTERRUPTED: u8 = 130;

/// A lab whose autoscaler has not started yet.
struct Prepared {
    lab: Lab,
    autoscaler: PathBuf,
    expander: Option<Expander>,
    workload: Option<Workload>,
    installed: Instant,
    /// It must outlast the guests, for the clean-up.
    _simulator: Option<Arc<Simulator>>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    // An error may quote a provider, a registry or a program's log.
    run_until_stopped(&args)
        .await
        .map_err(|error| anyhow::anyhow!(printable_lines(&error)))
}

async fn run_until_stopped(args: &Args) -> Result<ExitCode> {
    if let (Some(program), [_, ..]) = (&args.karpenter, &*args.native) {
        return native::run(args, program).await;
    }
    let mut stops = Stops::listen()?;
    let prepared = tokio::select! {
        prepared = prepare(args) => prepared?,
        _ = stops.next() => return Ok(INTERRUPTED.into()),
    };
    let outcome = tokio::select! {
        outcome = drive(&prepared, args) => outcome,
        _ = stops.next() => Ok(args.scenario.map_or(ExitCode::SUCCESS, |_| INTERRUPTED.into())),
    };

    let abandoned = async {
        while stops.next().await == Stop::CleanUp {
            say("Still cleaning up. A second Ctrl-C abandons that, and lists what is left.");
        }
    };
    tokio::select! {
        () = prepared.lab.clean_up() => {}
        () = abandoned => {}
    }
    let ending = prepared.lab.stop().await;
    match ending.leftovers {
        Ok(machines) if machines.is_empty() => say("The provider has no machines left."),
        Ok(machines) => warn(format_args!(
            "The provider still has these. The lab could not delete them or did not create them, and a real cloud bills for them:\n  {}",
            machines.join("\n  ")
        )),
        Err(error) => warn(format_args!("warning: {error:#}")),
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
    let expander = args.expander.read()?;
    if expander.is_some() {
        Expander::check_flags(&args.flags)?;
    }
    let address = args.address.as_deref().context("give --address")?;
    let mut provider = Provider::new(address, args.tls.read()?.as_ref())?;
    if let Some(program) = &args.karpenter {
        check_karpenter(program, &args.flags)?;
        provider = provider.for_karpenter(args.class.read()?);
    }
    match args.provider {
        Some(_) => provider.ensure_absent().await?,
        None => provider.ensure_empty().await?,
    }
    if let Some(file) = &args.timeline {
        // Not emptied: an earlier timeline stays until there is a new one.
        File::options()
            .create(true)
            .append(true)
            .open(file)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }

    let simulator = args.guests.serve_simulator().await?;

    let downloads = &args.downloads;
    let cache = downloads
        .cache
        .clone()
        .map_or_else(Installer::default_cache, Ok)?;
    let installer = Installer::new(cache)
        .with_channel(&downloads.conda_channel)
        .with_debian_mirror(&downloads.debian_mirror);
    let guests = match &simulator {
        Some(simulator) => Some(args.guests.prepare(&installer, simulator).await?),
        None => None,
    };
    let autoscaler = match &args.autoscaler_version {
        Some(version) => {
            installer
                .autoscaler(&downloads.autoscaler_repository, version)
                .await?
        }
        None => (args.autoscaler.clone().or(args.karpenter.clone()))
            .context("give --autoscaler, --autoscaler-version or --karpenter")?,
    };
    let programs = match guests {
        // A control plane on PATH might be too old or too new for the guests' kubelet.
        Some(_) => installer.pinned_control_plane().await?,
        None => installer.control_plane().await?,
    };

    let installed = Instant::now();
    say("Starting etcd, the API server, the scheduler, the controller manager and the autoscaler.");
    let cluster = Cluster::start(&programs, args.logs.as_deref()).await?;
    if let Some(command) = &args.provider {
        cluster.accept_joins().await?;
        say(format!(
            "Starting your provider, which must listen at {address}."
        ));
        provider.start(command, &cluster).await?;
    }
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
    if let Some(guests) = guests {
        lab.boot_guests(guests);
    }
    Ok(Prepared {
        lab,
        autoscaler,
        expander,
        workload,
        installed,
        _simulator: simulator,
    })
}

async fn drive(prepared: &Prepared, args: &Args) -> Result<ExitCode> {
    let Prepared {
        lab,
        autoscaler,
        expander,
        workload,
        installed,
        ..
    } = prepared;
    if let Some(expander) = expander {
        lab.start_expander(expander).await?;
    }
    if args.karpenter.is_some() {
        lab.start_karpenter(autoscaler, &args.flags).await?;
    } else {
        lab.start_autoscaler(autoscaler, &args.flags).await?;
    }
    if args.provider.is_some() {
        say(describe_attachment(lab).await?);
    }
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

async fn describe_attachment(lab: &Lab) -> Result<String> {
    Ok(match lab.provider_lease().await? {
        Some(name) => {
            format!("Your provider is attached to the lab's cluster, and holds the Lease {name}.")
        }
        None => {
            "Your provider holds no Lease in the lab's cluster. If it is built on the kit, it is \
            not attached: give it --kubeconfig \"$LAB_KUBECONFIG\"."
                .to_owned()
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

/// Machines that still cost money must be named even if the output's reader has gone.
fn warn(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Unlike `println!`, survives a closed pipe, so that the clean-up still runs.
fn say(line: impl Display) {
    writeln!(io::stdout(), "{line}").ok();
}
