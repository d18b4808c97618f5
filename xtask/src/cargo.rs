//! Runs cargo.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::process;

/// Cargo unifies features over the packages that it is asked for, so any other selection would
/// compile the dependencies again. The launcher builds the xtask with this one too.
pub const SELECTION: [&str; 2] = ["--workspace", "--all-features"];

pub fn cargo(dir: &Path) -> Command {
    let mut command = process::command(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(dir);
    command
}
