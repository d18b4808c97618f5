//! `scalewright lab`: a real autoscaler and control plane around a provider.

mod args;
mod guests;
mod native;
mod served;
mod session;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use scalewright_client::text::printable;
use scalewright_lab::Installer;

pub use self::args::Args;
use self::args::read_workload;

pub async fn run(args: Args) -> Result<ExitCode> {
    // An error may quote a provider, a registry or a program's log.
    run_until_stopped(&args)
        .await
        .map_err(|error| anyhow::anyhow!(printable_lines(&error)))
}

async fn run_until_stopped(args: &Args) -> Result<ExitCode> {
    let workload = args.workload.as_deref().map(read_workload).transpose()?;
    let workload = workload.as_ref();
    match (&args.karpenter, &*args.native) {
        (Some(program), [_, ..]) => {
            session::run(args, workload, native::prepare(args, program)).await
        }
        _ => session::run(args, workload, served::prepare(args)).await,
    }
}

fn installer(args: &Args) -> Result<Installer> {
    let downloads = &args.downloads;
    let cache = downloads.cache.clone();
    Ok(
        Installer::new(cache.map_or_else(Installer::default_cache, Ok)?)
            .with_channel(&downloads.conda_channel)
            .with_debian_mirror(&downloads.debian_mirror),
    )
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
