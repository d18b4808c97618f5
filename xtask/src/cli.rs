//! The command line, which is whole in every build so that `--help` is.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

/// Builds, serves and checks the book.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
pub struct Cli {
    #[command(subcommand)]
    pub task: Task,
    /// Work on the repository in this folder instead of this one.
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// How long one transcript's command or one listing may take.
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 120)]
    pub time_limit: u64,
}

#[derive(Subcommand)]
pub enum Task {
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
        #[arg(long, value_name = "STEP")]
        #[cfg_attr(feature = "checks", arg(value_parser = crate::test::step_names()))]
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
    New(NewProject),
    #[cfg(feature = "checks")]
    #[command(hide = true)]
    Skeptic(crate::doctest::skeptic::Job),
}

#[derive(clap::Args)]
pub struct NewProject {
    /// Your cloud, in lowercase: `acme` makes the program `acme-provider`.
    pub name: String,
    /// The folder under reference-providers/ to copy, such as in-memory or digitalocean.
    #[arg(long, value_name = "PROVIDER")]
    pub from: String,
    /// Where to write the project: a new folder, or an empty one.
    #[arg(long, value_name = "PATH")]
    pub dir: PathBuf,
    /// Depend on the kit by path even if git can fetch it: in this checkout, or in the one named.
    #[arg(long, value_name = "CHECKOUT")]
    pub kit_path: Option<Option<PathBuf>>,
}
