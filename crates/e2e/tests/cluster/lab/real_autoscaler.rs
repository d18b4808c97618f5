//! The lab with real Cluster Autoscalers.

use std::fs;
use std::process::Command;

use scalewright_e2e::certificates::write_self_signed;
use scalewright_e2e::workspace::{self, autoscalers, copy_sample};
use scalewright_e2e::{Process, assert_has, until};
use scalewright_lab::{Lab, Workload};
use serde_json::json;

use super::expander::{PRICES, lab_with_expander, notable, write};
use crate::support::control_plane::wait_in;
use crate::support::programs::{self, lab_command_with};

async fn grow_and_shrink(name: &str, usual_simulator: Option<&str>) {
    for autoscaler in autoscalers() {
        let mut simulator = None;
        let (_copy, config) = match usual_simulator {
            Some(usual) => {
                let mut command = Command::new(workspace::program("scalewright"));
                command.args(["sim", name, "--listen=127.0.0.1:0"]);
                let simulator = simulator.insert(Process::start(&mut command));
                let address = simulator.address_after("Simulating").await.unwrap();
                copy_sample(name, "config.yaml", &[(usual, &address)])
            }
            None => copy_sample(name, "config.yaml", &[]),
        };
        let (_provider, address) = programs::provider(name, &config).await;
        let mut lab = Process::start(
            lab_command_with(&address, &autoscaler).args(["--scenario", "grow-and-shrink"]),
        );
        assert!(lab.ended().await.success());
        let output = lab.log();
        for expected in [
            "NodeGroupIncreaseSize(",
            " joined as ",
            "NodeGroupDeleteNodes(",
            "no machines left",
        ] {
            assert_has(&output, expected);
        }
        assert!(!output.contains("cannot "), "{output}");
        println!("== {name} under {}\n{output}", autoscaler.display());
    }
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn in_memory_grows_and_shrinks() {
    grow_and_shrink("in-memory", None).await;
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn bare_grows_and_shrinks() {
    grow_and_shrink("bare", None).await;
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn digitalocean_grows_and_shrinks() {
    grow_and_shrink("digitalocean", Some("127.0.0.1:8091")).await;
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn gce_grows_and_shrinks() {
    grow_and_shrink("gce", Some("127.0.0.1:8092")).await;
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn the_lab_says_why_pods_stay_pending() {
    let workload = include_str!("shop.yaml");
    let cases = [
        (
            ("cpu: 2, memory: 4Gi", "cpu: 1, memory: 4Gi"),
            "Insufficient cpu",
        ),
        (("maxSize: 20", "maxSize: 1"), "max node group size reached"),
        (
            ("quota: {gpu: 1}", "quota: {small: 0}"),
            "backed off from group web",
        ),
    ];
    for autoscaler in autoscalers() {
        for (edit, reason) in cases {
            let (copy, config) = copy_sample("in-memory", "config.yaml", &[edit]);
            fs::write(copy.path().join("shop.yaml"), workload).unwrap();
            let (_provider, address) = programs::provider("in-memory", &config).await;
            let mut command = lab_command_with(&address, &autoscaler);
            let mut lab = Process::start(
                command
                    .args(["--workload", "shop.yaml"])
                    .current_dir(copy.path()),
            );
            lab.line_with("still pending: ").await;
            let says_why = |line: &str| line.contains("still pending: ") && line.contains(reason);
            until(reason, async || lab.log().lines().any(says_why)).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn a_provider_behind_mutual_tls_grows_and_shrinks() {
    for autoscaler in autoscalers() {
        let (copy, config) = copy_sample("bare", "config.yaml", &[]);
        write_self_signed(copy.path());
        let tls = "--tls-cert=cert --tls-key=key";
        let flags = format!("{tls} --tls-client-ca=cert");
        let (_provider, address) = programs::provider_with("bare", &config, &flags).await;
        let mut command = lab_command_with(&address, &autoscaler);
        command.args(tls.split(' '));
        command.args(["--tls-ca=cert", "--scenario=grow-and-shrink"]);
        let mut lab = Process::start(command.current_dir(copy.path()));
        assert!(lab.ended().await.success());
    }
}

/// A pod of one CPU wastes least in `snug`, so only the expander would choose `roomy`.
const PROVIDER: &str = "
cluster: demo
instanceTypes:
  - {name: small, resources: {cpu: 2, memory: 4Gi}}
  - {name: large, resources: {cpu: 8, memory: 32Gi}}
nodeGroups:
  - {id: snug, instanceType: small, zone: zone-a, maxSize: 10}
  - {id: roomy, instanceType: large, zone: zone-a, maxSize: 10}
provider: {bootTime: 1s}
";

/// Runs a pod that shares no Node with another such.
async fn run_pod(lab: &Lab, name: &str) {
    let container = json!({
        "name": "main",
        "image": "example.com/main",
        "ports": [{"containerPort": 80, "hostPort": 80}],
        "resources": {"requests": {"cpu": 1}},
    });
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {"containers": [container]}});
    let pod = Workload::parse(&pod.to_string()).unwrap();
    pod.apply(lab.cluster()).await.unwrap();
    let runs = async || notable(lab).contains(&format!("default/{name} running"));
    wait_in(lab, "the pod", runs).await;
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn the_expanders_choice_grows_and_the_autoscaler_falls_back_without_it() {
    for autoscaler in autoscalers() {
        let scratch = tempfile::tempdir().unwrap();
        let config = write(scratch.path(), "provider.yaml", PROVIDER);
        let (_provider, address) = programs::provider("in-memory", &config).await;
        let lab = lab_with_expander(&address, scratch.path()).await;
        lab.start_autoscaler(&autoscaler, &[]).await.unwrap();

        run_pod(&lab, "first").await;
        assert_has(&notable(&lab), "BestOptions(roomy +1, snug +1) -> roomy\n");
        assert_has(&notable(&lab), "NodeGroupIncreaseSize(roomy, +1)");
        assert!(!notable(&lab).contains("NodeGroupIncreaseSize(snug"));

        lab.stop_expander();
        run_pod(&lab, "second").await;
        assert_has(
            &notable(&lab),
            "BestOptions(roomy +1, snug +1) -> Unavailable",
        );
        assert_has(&notable(&lab), "NodeGroupIncreaseSize(snug, +1)");
        println!(
            "== an expander under {}\n{}",
            autoscaler.display(),
            notable(&lab)
        );
    }
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn the_command_asks_an_expander_that_is_already_running() {
    for autoscaler in autoscalers() {
        let scratch = tempfile::tempdir().unwrap();
        let config = write(scratch.path(), "provider.yaml", PROVIDER);
        let (_provider, address) = programs::provider("in-memory", &config).await;
        write_self_signed(scratch.path());
        let prices = write(scratch.path(), "prices.yaml", PRICES);
        let tls = "--tls-cert=cert --tls-key=key";
        let (_expander, expander) = programs::provider_with("expander", &prices, tls).await;

        let mut command = lab_command_with(&address, &autoscaler);
        command.args(["--expander-address", &expander]);
        command.args(["--expander-ca=cert", "--scenario=grow-and-shrink"]);
        let mut lab = Process::start(command.current_dir(&scratch));
        assert!(lab.ended().await.success());
        assert_has(&lab.log(), "NodeGroupIncreaseSize(roomy, +1)");
        assert!(!lab.log().contains("NodeGroupIncreaseSize(snug"));
    }
}
