//! What `cargo xtask` runs. It compiles as much of the xtask as the task needs, and becomes it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, io};

#[derive(Debug, PartialEq)]
enum Build {
    /// With one feature, and in a folder of its own, so that no other cargo command waits for it.
    Alone(&'static str),
    /// As a part of the workspace, which the task will compile anyway. No crate is compiled twice.
    Shared,
}

fn main() -> ExitCode {
    let args: Vec<_> = env::args_os().skip(1).collect();
    launch(&args).unwrap_or_else(|error| {
        eprintln!("error: cannot start the xtask: {error}");
        ExitCode::FAILURE
    })
}

/// Returns only if the xtask does not start.
fn launch(args: &[OsString]) -> io::Result<ExitCode> {
    let launcher_dir = env::var_os("CARGO_MANIFEST_DIR");
    let mut xtask_dir = PathBuf::from(launcher_dir.unwrap_or(env!("CARGO_MANIFEST_DIR").into()));
    xtask_dir.pop();
    let mut xtask = match build_for(args) {
        Build::Alone(feature) => {
            let mut run = cargo("run", &xtask_dir);
            run.args(["--profile", "xtask", "--no-default-features"]);
            run.args(["--features", feature, "--"]);
            run
        }
        Build::Shared => {
            // These tasks build every program and test, where incremental compilation costs most.
            let incremental = env::var_os("CARGO_INCREMENTAL").unwrap_or("0".into());
            let mut build = cargo("build", &xtask_dir);
            build.env("CARGO_INCREMENTAL", &incremental);
            build.args(["--workspace", "--all-features", "--bin", "xtask"]);
            // Asking for a test turns on the features of dev-dependencies, as the full build does.
            if !build.args(["--test", "tasks"]).status()?.success() {
                return Ok(ExitCode::FAILURE);
            }
            let mut run = Command::new(env::current_exe()?.with_file_name("xtask"));
            run.env("CARGO_MANIFEST_DIR", &xtask_dir);
            run.env("CARGO_INCREMENTAL", incremental);
            run
        }
    };
    Err(xtask.args(args).exec())
}

fn build_for(args: &[OsString]) -> Build {
    let runs_transcripts = args.iter().any(|arg| arg == "--check" || arg == "--update");
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.to_str() {
            Some("--root") => drop(args.next()),
            Some("test" | "doctest" | "soak") => return Build::Shared,
            Some("book") if runs_transcripts => return Build::Shared,
            Some("book" | "serve") => return Build::Alone("site"),
            Some("new" | "bench") => break,
            _ => {}
        }
    }
    Build::Alone("new")
}

/// Without the variables that describe the launcher. Some build scripts, ring's among them, watch
/// those, and would run again whenever they came or went.
fn cargo(verb: &str, xtask_dir: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo.args([verb, "--manifest-path"]);
    cargo.arg(xtask_dir.join("Cargo.toml"));
    cargo
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_decides_the_build_and_its_arguments_do_not() {
        for (args, build) in [
            ("--help", Build::Alone("new")),
            ("new test --dir book", Build::Alone("new")),
            ("--root test serve", Build::Alone("site")),
            ("book --skip-api", Build::Alone("site")),
            ("--time-limit 5 book --check", Build::Shared),
            ("help test", Build::Shared),
        ] {
            let words: Vec<_> = args.split(' ').map(OsString::from).collect();
            assert_eq!(build_for(&words), build, "{args}");
        }
    }
}
