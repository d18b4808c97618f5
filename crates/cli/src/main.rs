//! The `scalewright` program: a thin shell with one module for each subcommand.

mod certs;
mod check;
mod class_flags;
mod completions;
mod doctor;
mod lab;
mod sim;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Tools for the authors of node-autoscaling providers.
#[derive(Parser)]
#[command(name = "scalewright", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(Box<check::Args>),
    Doctor(Box<doctor::Args>),
    Lab(Box<lab::Args>),
    Sim(sim::Args),
    Certs(certs::Args),
    Completions(completions::Args),
}

/// The status of a command that could not do its work, as for a usage error.
const COULD_NOT_RUN: u8 = 2;

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Certs(args) => certs::run(args),
        Command::Check(args) => check::run(*args).await,
        Command::Completions(args) => completions::run(args),
        Command::Doctor(args) => doctor::run(*args).await,
        Command::Lab(args) => lab::run(*args).await,
        Command::Sim(args) => sim::run(args).await,
    };
    outcome.unwrap_or_else(|error| {
        // Unlike `eprintln!`, this survives a closed pipe.
        writeln!(io::stderr(), "error: {error:#}").ok();
        ExitCode::from(COULD_NOT_RUN)
    })
}
