//! Helm and the workspace's programs.

use std::env;
use std::path::{Path, PathBuf};

use scalewright_lab::Installer;
use serde_json::Value;
use tokio::process::Command;

pub const NAMESPACE: &str = "scalewright";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).expect(path)
}

fn profile_folder() -> PathBuf {
    let test = env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().to_owned()
}

pub fn tools() -> PathBuf {
    profile_folder().with_file_name("tools")
}

pub fn installer() -> Installer {
    Installer::new(tools().join("lab"))
}

/// One of the workspace's programs, which cargo puts one folder above this test.
pub fn built(name: &str) -> PathBuf {
    let program = profile_folder().join(name);
    assert!(
        program.exists(),
        "{name} is not built; run `cargo xtask test --only cluster-tests`"
    );
    program
}

/// What a program prints, or else its complaint.
pub async fn output(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr) + &text(&output.stdout))
    }
}

/// Runs Helm in deploy/examples. `line` is split at spaces.
pub async fn helm(kubeconfig: &Path, line: &str) -> Result<String, String> {
    let mut helm = Command::new(installer().pinned_helm().await.unwrap());
    // With no home, it would keep its cache in the repository.
    helm.env_clear().env("HOME", kubeconfig.parent().unwrap());
    helm.current_dir(repository().join("deploy/examples"));
    helm.args(["--namespace", NAMESPACE, "--kubeconfig"]);
    output(helm.arg(kubeconfig).args(line.split_whitespace())).await
}

/// For the commands that call no cluster.
pub async fn offline(line: &str) -> Result<String, String> {
    helm(&tools().join("no-kubeconfig"), line).await
}

pub async fn render(values: &str) -> Vec<Value> {
    let text = offline(&format!("template demo ../chart {values}")).await;
    serde_saphyr::from_multiple(&text.unwrap()).unwrap()
}

pub fn named<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let is_it = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
    let found = objects.iter().find(is_it);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}

/// The arguments of a workload's first container.
pub fn args(workload: &Value) -> impl Iterator<Item = &str> {
    items(&workload["spec"]["template"]["spec"]["containers"][0]["args"]).map(text)
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
