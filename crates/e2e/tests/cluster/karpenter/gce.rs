//! `scalewright lab --karpenter` itself, over mutual TLS and with a Secret.

use std::fs;

use scalewright_e2e::{Process, assert_has, certificates::write_self_signed, workspace};
use scalewright_lab::timeline::{ClaimState, Event, Timeline};
use scalewright_sim::{Cloud, Simulator};

use super::bridge::config;
use crate::support::{control_plane, programs};

#[tokio::test]
async fn karp_node_1_the_command_grows_and_shrinks() {
    let bridge = workspace::bridge();
    control_plane::programs().await;
    let cloud = Simulator::start(Cloud::Gce).await.unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let file = |name: &str| scratch.path().join(name);
    write_self_signed(scratch.path());
    fs::write(file("token"), cloud.token()).unwrap();
    let tls = "--tls-cert=cert --tls-key=key";

    let sample = config("gce", "config.instances.yaml", Some(&cloud));
    fs::copy(sample, file("config.yaml")).unwrap();
    let flags = format!("{tls} --tls-client-ca=cert --no-cluster");
    let (_provider, address) = programs::provider_with("gce", &file("config.yaml"), &flags).await;

    let mut command = programs::lab_command(&address);
    command.args(tls.split(' ')).args([
        "--tls-ca=cert",
        "--class-parameters={template: global/instanceTemplates/demo-node}",
        "--class-secret=token=token",
        "--scenario=grow-and-shrink",
        "--timeout=5m",
        "--timeline=timeline.json",
        "--logs=.",
        "--verbose",
    ]);
    let mut lab = Process::start(command.arg("--karpenter").arg(bridge).current_dir(&scratch));
    assert!(lab.ended().await.success());
    assert_has(&lab.log(), "The provider has no machines left.");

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
        lab.log(),
        read("timeline.json"),
        read("karpenter-bridge.log"),
    ] {
        for unwanted in [&cloud.token(), "UnregisteredTaintMissing", "DATA RACE"] {
            assert!(!text.contains(unwanted), "{unwanted} in:\n{text}");
        }
    }
}
