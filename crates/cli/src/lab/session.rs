//! What every lab does once it has started: the scenario, Ctrl-C, the clean-up and the timeline.

use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use scalewright_client::{Stop, Stops};
use scalewright_lab::{Cluster, Ending, Workload};

use super::args::Scenario;
use super::{Args, printable_lines, say, warn};

const INTERRUPTED: u8 = 130;

/// A lab whose control plane runs, and whose autoscaler has not started yet.
pub trait Session {
    /// What to say when the clean-up has left nothing.
    const CLEAN: &str;
    /// What to say above a list of what it has left.
    const LEFTOVERS: &str;

    async fn start_autoscaler(&self, args: &Args) -> Result<()>;
    fn cluster(&self) -> &Cluster;
    async fn run(&self) -> Error;
    async fn grow_and_shrink(&self, workload: Option<&Workload>, limit: Duration) -> Result<()>;
    async fn clean_up(&self);
    async fn stop(self) -> Ending;
}

pub async fn run<S: Session>(
    args: &Args,
    workload: Option<&Workload>,
    prepare: impl Future<Output = Result<S>>,
) -> Result<ExitCode> {
    let mut stops = Stops::listen()?;
    let session = tokio::select! {
        session = prepare => session?,
        _ = stops.next() => return Ok(INTERRUPTED.into()),
    };
    let outcome = tokio::select! {
        outcome = drive(&session, workload, args) => outcome,
        _ = stops.next() => Ok(args.scenario.map_or(ExitCode::SUCCESS, |_| INTERRUPTED.into())),
    };

    let abandoned = async {
        while stops.next().await == Stop::CleanUp {
            say("Still cleaning up. A second Ctrl-C abandons that, and lists what is left.");
        }
    };
    tokio::select! {
        () = session.clean_up() => {}
        () = abandoned => {}
    }
    let ending = session.stop().await;
    match ending.leftovers {
        Ok(left) if left.is_empty() => say(S::CLEAN),
        Ok(left) => warn(format_args!("{}\n  {}", S::LEFTOVERS, left.join("\n  "))),
        Err(error) => warn(format_args!("warning: {error:#}")),
    }
    let Some(file) = &args.timeline else {
        return outcome;
    };
    let saved = fs::write(file, ending.timeline.to_json()?).with_context(|| cannot_write(file));
    outcome.and_then(|code| saved.map(|()| code))
}

/// Does not empty the file: an earlier timeline stays until there is a new one.
pub fn check_timeline_file(args: &Args) -> Result<()> {
    if let Some(file) = &args.timeline {
        let opened = File::options().create(true).append(true).open(file);
        opened.with_context(|| cannot_write(file))?;
    }
    Ok(())
}

fn cannot_write(file: &Path) -> String {
    format!("cannot write {}", file.display())
}

async fn drive(
    session: &impl Session,
    workload: Option<&Workload>,
    args: &Args,
) -> Result<ExitCode> {
    session.start_autoscaler(args).await?;
    let Some(Scenario::GrowAndShrink) = args.scenario else {
        let kubeconfig = session.cluster().kubeconfig().display().to_string();
        say(format_args!(
            "Ctrl-C ends the lab. To use it from another terminal:\n  export KUBECONFIG='{}'",
            kubeconfig.replace('\'', r"'\''")
        ));
        if let Some(workload) = workload {
            workload.apply(session.cluster()).await?;
        }
        return Err(session.run().await);
    };
    if let Err(error) = session.grow_and_shrink(workload, args.timeout).await {
        let cause = printable_lines(&error);
        say(format_args!("grow-and-shrink failed: {cause}"));
        return Ok(ExitCode::FAILURE);
    }
    say("grow-and-shrink passed.");
    Ok(ExitCode::SUCCESS)
}
