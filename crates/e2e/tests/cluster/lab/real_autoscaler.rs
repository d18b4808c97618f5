//! Runs that need real Cluster Autoscaler programs, named in `SCALEWRIGHT_AUTOSCALERS` as in `PATH`.

use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::program::lab_command;
use crate::support::*;

const VARIABLE: &str = "SCALEWRIGHT_AUTOSCALERS";

/// Writes past the test harness, which hides what a passing test prints.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln!")]
pub fn announce(text: &str) {
    writeln!(io::stderr(), "\n{text}").unwrap();
}

pub fn autoscalers(test: &str) -> Vec<PathBuf> {
    let named = env::var_os(VARIABLE).unwrap_or_default();
    let programs: Vec<_> = env::split_paths(&named)
        .filter_map(|program| path::absolute(program).ok())
        .collect();
    if programs.is_empty() {
        announce(&format!(
            "NOT TESTED: {test}. It needs the path of a real Cluster Autoscaler in {VARIABLE}."
        ));
    }
    programs
}

/// A copy of a reference provider's sample configuration and the files beside it, with edits.
fn sample(provider: &str, edits: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let copy = tempfile::tempdir().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../reference-providers")
        .join(provider);
    for file in fs::read_dir(source)
        .unwrap()
        .map(Result::unwrap)
        .filter(|file| file.path().is_file())
    {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let config = copy.path().join("config.yaml");
    let mut text = fs::read_to_string(&config).unwrap();
    for (old, new) in edits {
        assert_has(&text, old);
        text = text.replace(old, new);
    }
    fs::write(&config, text).unwrap();
    (copy, config)
}

async fn grow_and_shrink(name: &str, usual_simulator: Option<&str>) {
    for autoscaler in autoscalers(&format!("grow-and-shrink for {name}")) {
        let mut simulator = None;
        let (_copy, config) = match usual_simulator {
            Some(usual) => {
                let mut command = Command::new(built("scalewright"));
                let simulator = simulator.insert(Running::start(command.args([
                    "sim",
                    name,
                    "--listen=127.0.0.1:0",
                ])));
                sample(
                    name,
                    &[(usual, &simulator.address_after("Simulating").await)],
                )
            }
            None => sample(name, &[]),
        };
        let (_provider, address) = Running::provider(name, &config).await;
        let mut lab = Running::start(
            lab_command(&address, &autoscaler).args(["--scenario", "grow-and-shrink"]),
        );
        assert!(lab.ended().await.success());
        let output = lab.output();
        for expected in [
            "NodeGroupIncreaseSize(",
            " joined as ",
            "NodeGroupDeleteNodes(",
            "no machines left",
        ] {
            assert_has(&output, expected);
        }
        assert!(!output.contains("cannot "), "{output}");
        announce(&format!(
            "== {name} under {}\n{output}",
            autoscaler.display()
        ));
    }
}

#[tokio::test]
async fn in_memory_grows_and_shrinks() {
    grow_and_shrink("in-memory", None).await;
}

#[tokio::test]
async fn bare_grows_and_shrinks() {
    grow_and_shrink("bare", None).await;
}

#[tokio::test]
async fn digitalocean_grows_and_shrinks() {
    grow_and_shrink("digitalocean", Some("127.0.0.1:8091")).await;
}

#[tokio::test]
async fn gce_grows_and_shrinks() {
    grow_and_shrink("gce", Some("127.0.0.1:8092")).await;
}

#[tokio::test]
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
    for autoscaler in autoscalers("the reasons for pending pods") {
        for (edit, reason) in cases {
            let (copy, config) = sample("in-memory", &[edit]);
            fs::write(copy.path().join("shop.yaml"), workload).unwrap();
            let (_provider, address) = Running::provider("in-memory", &config).await;
            let mut command = lab_command(&address, &autoscaler);
            let mut lab = Running::start(
                command
                    .args(["--workload", "shop.yaml"])
                    .current_dir(copy.path()),
            );
            lab.line_with("still pending: ").await;
            let says_why = |line: &str| line.contains("still pending: ") && line.contains(reason);
            eventually(reason, || lab.output().lines().any(says_why).then_some(())).await;
        }
    }
}

#[tokio::test]
async fn a_provider_behind_mutual_tls_grows_and_shrinks() {
    for autoscaler in autoscalers("mutual TLS from the autoscaler to the provider") {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let (copy, config) = sample("bare", &[]);
        fs::write(copy.path().join("cert"), identity.cert.pem()).unwrap();
        fs::write(
            copy.path().join("key"),
            identity.signing_key.serialize_pem(),
        )
        .unwrap();
        let tls = ["--tls-cert=cert", "--tls-key=key"];
        let mut command = Command::new(built("bare-provider"));
        command
            .args(tls)
            .args(["--tls-client-ca=cert", "--listen=127.0.0.1:0", "--config"]);
        let mut provider = Running::start(command.arg(config).current_dir(copy.path()));
        let mut command = lab_command(&provider.address_after("listening").await, &autoscaler);
        command
            .args(tls)
            .args(["--tls-ca=cert", "--scenario=grow-and-shrink"]);
        assert!(
            Running::start(command.current_dir(copy.path()))
                .ended()
                .await
                .success()
        );
    }
}
