//! `--native`: the lab around a Karpenter program that needs no bridge.

use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use scalewright_client::{Stop, Stops};
use scalewright_lab::timeline::Entry;
use scalewright_lab::{Cluster, Installer, NativeLab, Workload};

use super::args::read_workload;
use super::{Args, INTERRUPTED, printable_lines, say, warn};

pub async fn run(args: &Args, program: &Path) -> Result<ExitCode> {
    NativeLab::check_program(program)?;
    let manifests = args.native.iter().map(|file| read_workload(file));
    let manifests = manifests.collect::<Result<Vec<_>>>()?;
    let workload = args.workload.as_deref().map(read_workload).transpose()?;
    let cannot_write = |file: &Path| format!("cannot write {}", file.display());
    if let Some(file) = &args.timeline {
        let opened = File::options().create(true).append(true).open(file);
        opened.with_context(|| cannot_write(file))?;
    }

    let mut stops = Stops::listen()?;
    let lab = tokio::select! {
        lab = start(args) => lab?,
        _ = stops.next() => return Ok(INTERRUPTED.into()),
    };
    let driven = async {
        lab.start_karpenter(program, &manifests, &args.flags)
            .await?;
        drive(&lab, workload.as_ref(), args).await
    };
    let outcome = tokio::select! {
        outcome = driven => outcome,
        _ = stops.next() => Ok(args.scenario.map_or(ExitCode::SUCCESS, |_| INTERRUPTED.into())),
    };

    let abandoned = async {
        while stops.next().await == Stop::CleanUp {
            say("Still cleaning up. A second Ctrl-C abandons that, and lists what is left.");
        }
    };
    tokio::select! {
        () = lab.clean_up() => {}
        () = abandoned => {}
    }
    let ending = lab.stop().await;
    match ending.leftovers {
        Ok(claims) if claims.is_empty() => {
            say("No NodeClaim is left. The lab cannot see your cloud, so look there for orphans.");
        }
        Ok(claims) => warn(format_args!(
            "Karpenter has not deleted these, and a real cloud bills for them:\n  {}",
            claims.join("\n  ")
        )),
        Err(error) => warn(format_args!("warning: {error:#}")),
    }
    let Some(file) = &args.timeline else {
        return outcome;
    };
    let saved = fs::write(file, ending.timeline.to_json()?).with_context(|| cannot_write(file));
    outcome.and_then(|code| saved.map(|()| code))
}

async fn start(args: &Args) -> Result<NativeLab> {
    let cache = args.downloads.cache.clone();
    let installer = Installer::new(cache.map_or_else(Installer::default_cache, Ok)?);
    let installer = installer.with_channel(&args.downloads.conda_channel);
    let programs = installer.control_plane().await?;
    say("Starting etcd, the API server, the scheduler, the controller manager and Karpenter.");
    let cluster = Cluster::start(&programs, args.logs.as_deref()).await?;
    Ok(NativeLab::start(cluster, |entry: &Entry| say(entry)))
}

async fn drive(lab: &NativeLab, workload: Option<&Workload>, args: &Args) -> Result<ExitCode> {
    if args.scenario.is_none() {
        let kubeconfig = lab.cluster().kubeconfig().display().to_string();
        say(format_args!(
            "Ctrl-C ends the lab. To use it from another terminal:\n  export KUBECONFIG='{}'",
            kubeconfig.replace('\'', r"'\''")
        ));
        if let Some(workload) = workload {
            workload.apply(lab.cluster()).await?;
        }
        return Err(lab.run().await);
    }
    if let Err(error) = lab.grow_and_shrink(workload, args.timeout).await {
        let cause = printable_lines(&error);
        say(format_args!("grow-and-shrink failed: {cause}"));
        return Ok(ExitCode::FAILURE);
    }
    say("grow-and-shrink passed.");
    Ok(ExitCode::SUCCESS)
}
