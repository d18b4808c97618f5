//! The programs that these tests start.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use scalewright_e2e::{Process, workspace};
use tokio::net::TcpListener;

/// `scalewright lab`, with the pinned control plane from the tests' cache.
pub fn lab_command(address: &str) -> Command {
    let mut command = Command::new(workspace::program("scalewright"));
    command.args(["lab", "--address", address]);
    command.env("SCALEWRIGHT_CACHE", workspace::lab_cache());
    command.env("PATH", "");
    command
}

pub fn lab_command_with(address: &str, autoscaler: &Path) -> Command {
    let mut command = lab_command(address);
    command.arg("--autoscaler").arg(autoscaler);
    command
}

/// A reference provider's program without TLS, and its address.
pub async fn provider(name: &str, config: &Path) -> (Process, String) {
    provider_with(name, config, "--insecure").await
}

/// It runs in its configuration's folder.
pub async fn provider_with(name: &str, config: &Path, flags: &str) -> (Process, String) {
    let mut command = Command::new(workspace::program(&format!("{name}-provider")));
    command.arg("--listen=127.0.0.1:0").args(flags.split(' '));
    command.arg("--config").arg(config);
    let mut process = Process::start(command.current_dir(config.parent().unwrap()));
    let address = process.address_after("listening").await.unwrap();
    (process, address)
}

/// Serves the bare provider in this process, and gives its address.
pub async fn bare() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let config = workspace::read("reference-providers/bare/config.yaml");
    let provider = bare_provider::Provider::from_yaml(&config).unwrap();
    let never = std::future::pending();
    tokio::spawn(bare_provider::serve(provider, listener, None, never));
    address
}

/// A shell script to run in place of a program.
pub fn script(folder: &Path, name: &str, text: &str) -> PathBuf {
    let (source, program) = (folder.join(format!("{name}.txt")), folder.join(name));
    fs::write(&source, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
    // A file that this process wrote could still be open in another test's fork, and not run.
    let copied = Command::new("cp").args([&source, &program]).status();
    assert!(copied.unwrap().success());
    program
}
