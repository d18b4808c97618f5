//! `scalewright lab --karpenter` itself, over mutual TLS and with a Secret.

use std::fs;
use std::process::Command;

use scalewright_lab::timeline::{ClaimState, Event, Timeline};
use scalewright_sim::{Cloud, Simulator};

use super::world::{bridge, config};
use crate::program::bare_lab_command;
use crate::support::*;

#[tokio::test]
async fn karp_node_1_the_command_grows_and_shrinks() {
    let bridge = bridge();
    programs().await;
    let cloud = Simulator::start(Cloud::Gce).await.unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let file = |name: &str| scratch.path().join(name);
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(file("cert"), identity.cert.pem()).unwrap();
    fs::write(file("key"), identity.signing_key.serialize_pem()).unwrap();
    fs::write(file("token"), cloud.token()).unwrap();
    let tls = ["--tls-cert=cert", "--tls-key=key"];

    let config = config("gce", "config.instances.yaml", Some(&cloud));
    let mut command = Command::new(built("gce-provider"));
    command.args(tls).arg("--no-cluster").args([
        "--tls-client-ca=cert",
        "--listen=127.0.0.1:0",
        "--config",
    ]);
    let mut provider = Running::start(command.arg(config.path()).current_dir(&scratch));

    let mut command = bare_lab_command(&provider.address_after("listening").await);
    command.args(tls).args([
        "--tls-ca=cert",
        "--class-parameters={template: global/instanceTemplates/demo-node}",
        "--class-secret=token=token",
        "--scenario=grow-and-shrink",
        "--timeout=5m",
        "--timeline=timeline.json",
        "--logs=.",
        "--verbose",
    ]);
    let mut lab = Running::start(command.arg("--karpenter").arg(bridge).current_dir(&scratch));
    assert!(lab.ended().await.success());
    assert_has(&lab.output(), "The provider has no machines left.");

    let inventory = cloud.inventory();
    assert_eq!((inventory.created, inventory.deleted.len()), (3, 3));
    assert_eq!(inventory.launched().count(), 0);

    let read = |name| fs::read_to_string(file(name)).unwrap();
    let entries = Timeline::from_json(&read("timeline.json")).unwrap().entries;
    for wanted in [
        ClaimState::Registered,
        ClaimState::Initialized,
        ClaimState::Gone,
    ] {
        let reached = entries
            .iter()
            .filter(|entry| matches!(entry.event, Event::Claim { state, .. } if state == wanted));
        assert_eq!(reached.count(), 3, "{wanted:?}");
    }
    for text in [
        lab.output(),
        read("timeline.json"),
        read("karpenter-bridge.log"),
    ] {
        for unwanted in [&cloud.token(), "UnregisteredTaintMissing", "DATA RACE"] {
            assert!(!text.contains(unwanted), "{unwanted} in:\n{text}");
        }
    }
}
