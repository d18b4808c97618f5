//! A transcript's `cargo run` command. Running it as written would compile the dependencies
//! again for each package's features, so the program is taken from the shared build.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::{Artifact, Package, TargetKind};
use clap::Parser;
use wait_timeout::ChildExt;

use crate::workspace::{ArtifactExt, PackageExt, Workspace};

const FORM: &str = "cargo run -q -p PACKAGE [--example NAME | --bin NAME] [-- ARGS]";
const SHELL_OPERATORS: [&str; 9] = ["|", "||", "&", "&&", ";", "<", ">", "2>&1", "2>/dev/null"];

#[derive(Parser)]
#[command(no_binary_name = true)]
pub struct CargoRun {
    /// Without it, a reader would see cargo's own lines, which the transcript lacks.
    #[arg(short, long, required = true)]
    quiet: bool,
    #[arg(short, long)]
    package: String,
    #[arg(long)]
    example: Option<String>,
    #[arg(long, conflicts_with = "example")]
    bin: Option<String>,
    #[arg(last = true)]
    args: Vec<String>,
}

impl CargoRun {
    pub fn parse(command: &str) -> Result<Self> {
        let wrong_form = || anyhow!("the command must have the form `{FORM}`");
        let words = command
            .strip_prefix("cargo run ")
            .and_then(shlex::split)
            .ok_or_else(wrong_form)?;
        if let Some(operator) = words
            .iter()
            .find(|word| SHELL_OPERATORS.contains(&word.as_str()))
        {
            bail!("the command runs without a shell, so it cannot use `{operator}`");
        }
        Self::try_parse_from(words).map_err(|_| wrong_form())
    }

    /// Returns the exit status, and standard output followed by standard error.
    pub fn run(&self, workspace: &Workspace) -> Result<(i32, String)> {
        let package = workspace.package(&self.package)?;
        let program = self.program(package, workspace.build_programs()?)?;
        // Files, unlike pipes, never fill up while nobody reads them.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = package
            .command(program)
            .args(&self.args)
            .current_dir(&workspace.repo.root)
            .env("NO_COLOR", "1")
            .env_remove("RUST_LOG")
            .env_remove("RUST_BACKTRACE")
            .env_remove("RUST_LIB_BACKTRACE")
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()
            .context("cannot start the program")?;
        let Some(status) = child.wait_timeout(workspace.time_limit)? else {
            child.kill()?;
            child.wait()?;
            bail!(
                "the command did not end within {} s",
                workspace.time_limit.as_secs()
            );
        };
        let mut output = String::new();
        for mut stream in [stdout, stderr] {
            stream.rewind()?;
            stream
                .read_to_string(&mut output)
                .context("cannot read the command's output")?;
        }
        let code = status
            .code()
            .with_context(|| format!("the command ended with {status}:\n{output}"))?;
        Ok((code, output.replace("\r\n", "\n")))
    }

    fn program<'a>(&self, package: &Package, artifacts: &'a [Artifact]) -> Result<&'a Path> {
        let (kind, name) = match &self.example {
            Some(example) => (TargetKind::Example, Some(example)),
            None => (
                TargetKind::Bin,
                self.bin.as_ref().or(package.default_run.as_ref()),
            ),
        };
        let named = artifacts
            .iter()
            .filter(|artifact| name.is_none_or(|name| *name == artifact.target.name));
        let programs: Vec<_> = named
            .filter_map(|artifact| artifact.program(package, &kind))
            .collect();
        let program = match (programs.as_slice(), name) {
            ([program], _) => *program,
            (_, Some(name)) => bail!("{} has no {kind} `{name}`", package.name),
            (_, None) => bail!(
                "{} has {} binaries; name one with --bin or --example",
                package.name,
                programs.len()
            ),
        };
        // Cargo writes every package's examples to one folder, where the last one built wins.
        let writers = artifacts
            .iter()
            .filter(|artifact| artifact.executable.as_ref().is_some_and(|it| it == program));
        ensure!(
            writers.count() == 1,
            "another package's {kind} has the same name; rename one of them"
        );
        Ok(program)
    }
}
