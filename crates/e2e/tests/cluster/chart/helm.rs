//! Helm, and what it renders.

use std::path::Path;
use std::process::Command;

use scalewright_e2e::{process, workspace};
use serde_json::Value;

use crate::support::objects::{items, text};

pub const NAMESPACE: &str = "scalewright";

/// Runs Helm in deploy/examples. `line` is split at spaces.
pub async fn helm(kubeconfig: &Path, line: &str) -> Result<String, String> {
    let mut helm = Command::new(workspace::installer().pinned_helm().await.unwrap());
    // With no home, it would keep its cache in the repository.
    helm.env_clear().env("HOME", kubeconfig.parent().unwrap());
    helm.current_dir(workspace::path("deploy/examples"));
    helm.args(["--namespace", NAMESPACE, "--kubeconfig"]);
    helm.arg(kubeconfig).args(line.split_whitespace());
    process::run(helm).await
}

/// For the commands that call no cluster.
pub async fn offline(line: &str) -> Result<String, String> {
    helm(&workspace::tools().join("no-kubeconfig"), line).await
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
