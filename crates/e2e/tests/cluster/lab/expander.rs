//! The reference expander in the lab, asked by the test and by real autoscalers.

use std::fs;
use std::path::{Path, PathBuf};

use scalewright_lab::{Expander, Lab, Workload};
use scalewright_proto::expander::expander_client::ExpanderClient;
use scalewright_proto::expander::{BestOptionsRequest, ExpansionOption};
use serde_json::json;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};

use crate::program::lab_command;
use crate::real_autoscaler::{announce, autoscalers};
use crate::support::*;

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
const PRICES: &str = "prices: {groups: {snug: 0.5, roomy: 0.1}}";

fn write(folder: &Path, name: &str, text: &str) -> PathBuf {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

async fn lab_with_expander(provider: &str, folder: &Path) -> Lab {
    let lab = lab(provider).await;
    let prices = write(folder, "prices.yaml", PRICES);
    let expander = Expander::program(&built("expander-provider"), Some(&prices)).unwrap();
    lab.start_expander(&expander).await.unwrap();
    lab
}

fn notable(lab: &Lab) -> String {
    let entries = lab.timeline().entries.into_iter();
    let notable = entries.filter(|entry| entry.is_notable());
    notable.map(|entry| format!("{entry}\n")).collect()
}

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
    let runs = || async { notable(lab).contains(&format!("default/{name} running")) };
    lab.wait_until("the pod", LIMIT, runs).await.unwrap();
}

#[tokio::test]
async fn the_autoscaler_is_given_an_address_and_a_certificate_that_work() {
    let scratch = tempfile::tempdir().unwrap();
    let lab = lab_with_expander(&bare().await, scratch.path()).await;
    let stand_in = "printf '%s\\n' \"$@\" >next && mv next flags\nexec sleep 1000";
    let stand_in = script(scratch.path(), "autoscaler", stand_in);
    tokio::spawn(Caller::to(lab.provider_address()).await.keep_refreshing());
    lab.start_autoscaler(&stand_in, &[]).await.unwrap();
    let read = |name: &str| fs::read_to_string(lab.cluster().folder().join(name)).ok();
    let flags = eventually("its flags", || read("flags")).await;
    let flag = |name| {
        flags
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
    };
    assert_eq!(flag("--expander="), "grpc,least-waste");

    let authority = Certificate::from_pem(read(flag("--grpc-expander-cert=")).unwrap());
    let channel = Channel::from_shared(format!("https://{}", flag("--grpc-expander-url=")))
        .unwrap()
        .tls_config(ClientTlsConfig::new().ca_certificate(authority))
        .unwrap();
    let mut expander = ExpanderClient::new(channel.connect().await.unwrap());
    let option = |id: &str| ExpansionOption {
        node_group_id: id.to_owned(),
        node_count: 1,
        ..Default::default()
    };
    let request = BestOptionsRequest {
        options: vec![option("snug"), option("roomy")],
        ..Default::default()
    };
    expander.best_options(request.clone()).await.unwrap();
    assert_has(&notable(&lab), "BestOptions(roomy +1, snug +1) -> roomy\n");

    lab.stop_expander();
    expander.best_options(request).await.unwrap_err();
    assert_has(
        &notable(&lab),
        "BestOptions(roomy +1, snug +1) -> Unavailable",
    );
    lab.cluster().check().unwrap();
}

#[tokio::test]
async fn the_expanders_choice_grows_and_the_autoscaler_falls_back_without_it() {
    for autoscaler in autoscalers("an expander that chooses and then stops") {
        let scratch = tempfile::tempdir().unwrap();
        let config = write(scratch.path(), "provider.yaml", PROVIDER);
        let (_provider, address) = Running::provider("in-memory", &config).await;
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
        announce(&format!(
            "== an expander under {}\n{}",
            autoscaler.display(),
            notable(&lab)
        ));
    }
}

#[tokio::test]
async fn the_command_asks_an_expander_that_is_already_running() {
    for autoscaler in autoscalers("--expander-address") {
        let scratch = tempfile::tempdir().unwrap();
        let config = write(scratch.path(), "provider.yaml", PROVIDER);
        let (_provider, address) = Running::provider("in-memory", &config).await;
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        write(scratch.path(), "cert", &identity.cert.pem());
        write(scratch.path(), "key", &identity.signing_key.serialize_pem());
        write(scratch.path(), "prices.yaml", PRICES);
        let mut command = std::process::Command::new(built("expander-provider"));
        command.args([
            "--listen=127.0.0.1:0",
            "--tls-cert=cert",
            "--tls-key=key",
            "--config=prices.yaml",
        ]);
        let mut expander = Running::start(command.current_dir(&scratch));

        let mut command = lab_command(&address, &autoscaler);
        command.args([
            "--expander-address",
            &expander.address_after("listening").await,
        ]);
        command.args(["--expander-ca=cert", "--scenario=grow-and-shrink"]);
        let mut lab = Running::start(command.current_dir(&scratch));
        assert!(lab.ended().await.success());
        assert_has(&lab.output(), "NodeGroupIncreaseSize(roomy, +1)");
        assert!(!lab.output().contains("NodeGroupIncreaseSize(snug"));
    }
}
