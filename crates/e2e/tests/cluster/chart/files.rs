//! Files that CI cannot run must at least agree with those that it can.

use std::process::Command;

use scalewright_e2e::workspace::{self, read};
use serde_json::Value;

use super::helm::{named, render};
use crate::support::objects::{items, text};

#[tokio::test]
async fn the_values_for_upstreams_chart_match_ours() {
    let values: Value =
        serde_saphyr::from_str(&read("deploy/examples/upstream-chart.yaml")).unwrap();
    let external = render("-f cluster-autoscaler.yaml -f external.yaml").await;
    let config_map = text(&values["extraVolumes"][0]["configMap"]["name"]);
    named(&external, "ConfigMap", config_map);

    let own = render("-f cluster-autoscaler.yaml").await;
    let pod = &named(&own, "Deployment", "demo-autoscaler")["spec"]["template"]["spec"];
    let (autoscaler, sidecar) = (&pod["containers"][0], &pod["initContainers"][0]);
    assert_eq!(values["extraVolumeMounts"], autoscaler["volumeMounts"]);
    let secret = |volumes: &Value| volumes[1]["secret"]["secretName"].clone();
    assert_eq!(secret(&values["extraVolumes"]), secret(&pod["volumes"]));
    for flag in ["cloud-config", "address", "force-delete-unregistered-nodes"] {
        let value = values["extraArgs"][flag].to_string();
        let wanted = format!("--{flag}={}", value.trim_matches('"'));
        assert!(items(&autoscaler["args"]).any(|arg| *arg == wanted));
    }
    let theirs = &values["initContainers"][0];
    let ours = items(&sidecar["args"]).filter(|arg| !text(arg).starts_with("--log-format"));
    assert!(items(&theirs["args"]).eq(ours));
    for key in ["restartPolicy", "startupProbe", "volumeMounts"] {
        assert_eq!(theirs[key], sidecar[key]);
    }
}

#[test]
fn the_bridges_recipe_has_the_go_of_its_module() {
    let module = read("karpenter-bridge/go.mod");
    let version = module.lines().find_map(|line| line.strip_prefix("go "));
    let from = format!("FROM golang:{}-", version.unwrap());
    assert!(read("deploy/images/bridge.Dockerfile").contains(&from));
}

/// A program that was built on a newer Debian than it runs on may not find its libc.
#[test]
fn every_stage_of_every_recipe_is_on_debian_13() {
    for recipe in [
        "deploy/images/bridge.Dockerfile",
        "xtask/src/new/templates/Dockerfile",
    ] {
        let recipe = read(recipe);
        let bases = Vec::from_iter(recipe.lines().filter(|line| line.starts_with("FROM ")));
        let [builds, runs] = bases.try_into().unwrap();
        assert!(builds.ends_with("-trixie AS build"), "{builds}");
        assert!(runs.ends_with("-debian13:nonroot"), "{runs}");
    }
}

#[test]
fn a_providers_recipe_is_the_template_filled_in() {
    let dockerfile = |args: &str| {
        let line = format!("deploy/images/provider.sh {args} | tar -xO Dockerfile");
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &line])
            .current_dir(workspace::path("."))
            .output();
        let output = output.unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [filled, complaint] = dockerfile("gce-provider");
    let builds = filled.contains("--package gce-provider --features kube\n");
    assert!(builds && !filled.contains('@'), "{filled}{complaint}");
    // This one has the feature off by default, and the next has no such feature.
    assert!(dockerfile("in-memory-provider")[0].contains("--features kube\n"));
    assert!(dockerfile("expander-provider")[0].contains("--package expander-provider\n"));
    assert!(dockerfile("gce")[1].starts_with("usage: "));
}
