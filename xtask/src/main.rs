//! The repository's tasks, one module each: [`book`], [`serve`], [`doctest`], [`new`] and [`test`](mod@test).

mod alerts;
mod background;
mod bench;
mod book;
mod bridge;
mod browser;
mod cargo;
mod doctest;
mod javascript;
mod markdown;
mod new;
mod opt_in;
mod outcome;
mod problem;
mod process;
mod repo;
mod serve;
mod soak;
mod test;
mod test_run;
mod workflows;
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::workspace::Workspace;
use crate::repo::Repo;

/// Builds, serves and checks the book.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    #[command(subcommand)]
    task: Task,
    /// Work on the repository in this folder instead of this one.
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// How long one transcript's command or one listing may take.
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 120)]
    time_limit: u64,
}

#[derive(Subcommand)]
enum Task {
    /// Build the site into target/book.
    Book {
        /// Also fail on anything stale, unlinked or pasted.
        #[arg(long)]
        check: bool,
        /// Rewrite the transcripts and tables in book/generated instead.
        #[arg(long, conflicts_with = "check")]
        update: bool,
        /// Do not run rustdoc; keep the API documentation of an earlier build, if there is any.
        #[arg(long)]
        skip_api: bool,
    },
    /// Serve the book on loopback, and reload it when a page or a quoted file changes.
    Serve {
        /// The port to listen on; 0 picks a free one.
        #[arg(long, default_value_t = 3000)]
        port: u16,
    },
    /// Verify every Rust listing in the book and the READMEs, and run rustdoc's tests.
    Doctest,
    /// Run every test and check that needs only Rust.
    Test {
        /// Add the linters, as CI does.
        #[arg(long)]
        all: bool,
        /// Run only this step, named as in the summary of a full run.
        #[arg(long, value_name = "STEP", value_parser = test::step_names())]
        only: Vec<String>,
    },
    /// Run the providers against their simulators, under faults and kills.
    #[command(disable_help_flag = true)]
    Soak {
        /// The driver's flags; `--help` lists them.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Replay the autoscaler's loop against providers, and measure them.
    #[command(disable_help_flag = true)]
    Bench {
        /// The driver's flags; `--help` lists them.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Copy a reference provider into a project of your own.
    New(new::Request),
    #[command(hide = true)]
    Skeptic(doctest::skeptic::Job),
}

fn main() -> ExitCode {
    // mdBook reports suspect HTML in a page through tracing.
    tracing_subscriber::fmt()
        .with_env_filter("warn")
        .with_writer(std::io::stderr)
        .without_time()
        .init();
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    let repo = Repo::open(cli.root)?;
    let time_limit = Duration::from_secs(cli.time_limit);
    let workspace = Workspace::new(&repo, time_limit);
    match cli.task {
        Task::Book { check: true, .. } => book::check(&workspace),
        Task::Book { update: true, .. } => book::update(&workspace),
        Task::Book { skip_api: true, .. } => book::build_without_rustdoc(&repo),
        Task::Book { .. } => book::build(&repo),
        Task::Serve { port } => serve::run(&repo, port),
        Task::Doctest => doctest::run(&workspace),
        Task::Test { all, only } => test::run(&workspace, all, &only),
        Task::Soak { flags } => soak::run(&workspace, &flags),
        Task::Bench { flags } => bench::run(&repo, &flags),
        Task::New(request) => new::run(&repo, &request),
        Task::Skeptic(job) => job.run(time_limit),
    }
}
