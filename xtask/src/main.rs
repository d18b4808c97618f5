//! The repository's tasks, one module each: `book`, `serve`, `doctest`, `new` and `test`.
//!
//! `cargo xtask` runs the launcher, which compiles only the features that a task needs.

#![cfg_attr(not(feature = "checks"), allow(dead_code))]

mod anchor_marker;
mod bench;
mod cargo;
mod cli;
mod git;
mod markdown;
mod process;
mod remote;
mod repo;

#[cfg(feature = "new")]
mod new;

#[cfg(feature = "site")]
mod book;
#[cfg(feature = "site")]
mod metadata;
#[cfg(feature = "site")]
mod problem;
#[cfg(feature = "site")]
mod serve;

#[cfg(feature = "checks")]
mod alerts;
#[cfg(feature = "checks")]
mod background;
#[cfg(feature = "checks")]
mod browser;
#[cfg(feature = "checks")]
mod doctest;
#[cfg(feature = "checks")]
mod go;
#[cfg(feature = "checks")]
mod javascript;
#[cfg(feature = "checks")]
mod opt_in;
#[cfg(feature = "checks")]
mod outcome;
#[cfg(feature = "checks")]
mod parallel;
#[cfg(feature = "checks")]
mod python;
#[cfg(feature = "checks")]
mod soak;
#[cfg(feature = "checks")]
mod test;
#[cfg(feature = "checks")]
mod test_run;
#[cfg(feature = "checks")]
mod workflows;
#[cfg(feature = "checks")]
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Cli, Task};
use crate::repo::Repo;

fn main() -> ExitCode {
    // mdBook reports suspect HTML in a page through tracing.
    #[cfg(feature = "site")]
    tracing_subscriber::fmt()
        .with_max_level(tracing_subscriber::filter::LevelFilter::WARN)
        .with_writer(std::io::stderr)
        .without_time()
        .init();
    match run(&Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: &Cli) -> Result<()> {
    let repo = Repo::open(cli.root.clone())?;
    #[cfg(feature = "checks")]
    let workspace =
        workspace::Workspace::new(&repo, std::time::Duration::from_secs(cli.time_limit));
    match &cli.task {
        Task::Bench { flags } => bench::run(&repo, flags),
        #[cfg(feature = "new")]
        Task::New(project) => new::run(&repo, project),
        #[cfg(feature = "site")]
        Task::Serve { port } => serve::run(&repo, *port),
        #[cfg(feature = "site")]
        Task::Book {
            check: false,
            update: false,
            skip_api,
        } => match skip_api {
            true => book::build_without_rustdoc(&repo),
            false => book::build(&repo),
        },
        #[cfg(feature = "checks")]
        Task::Book { check: true, .. } => book::check::check(&workspace),
        #[cfg(feature = "checks")]
        Task::Book { update: true, .. } => book::check::update(&workspace),
        #[cfg(feature = "checks")]
        Task::Doctest => doctest::run(&workspace),
        #[cfg(feature = "checks")]
        Task::Test { all, only } => test::run(&workspace, *all, only),
        #[cfg(feature = "checks")]
        Task::Soak { flags } => soak::run(&workspace, flags),
        #[cfg(feature = "checks")]
        Task::Skeptic(job) => job.run(workspace.time_limit),
        #[cfg(not(feature = "checks"))]
        _ => anyhow::bail!("this build lacks that task; start it with `cargo xtask`"),
    }
}
