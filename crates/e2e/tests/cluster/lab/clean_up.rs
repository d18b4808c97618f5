//! What a lab that is stopped deletes, and what it spares.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use scalewright_e2e::{Caller, Process, assert_has, workspace};

use crate::support::{
    control_plane::{self, wait_in},
    programs::{self, lab_command},
};

#[tokio::test]
async fn a_machine_that_somebody_else_adds_to_a_grown_group_is_spared() {
    let address = programs::bare().await;
    let lab = control_plane::lab(&address).await;
    let caller = Caller::to(lab.provider_address()).keep_refreshing();
    caller.increase("web", 1).await.unwrap();
    let has_joined = async || lab.timeline().to_json().unwrap().contains(r#""joined""#);
    wait_in(&lab, "a Node", has_joined).await;
    let timeline = lab.timeline().to_json().unwrap();

    Caller::to(&address).increase("web", 1).await.unwrap();
    lab.clean_up().await;
    let left = lab.stop().await.leftovers.unwrap();
    assert_eq!(left.len(), 1, "{left:?}");
    assert!(!timeline.contains(left[0].split(' ').next().unwrap()));
}

/// Karpenter's scenario, on an in-memory provider that the lab starts and attaches to its cluster.
async fn attached_lab() -> Command {
    control_plane::programs().await;
    let free = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = free.local_addr().unwrap().to_string();
    let provider = format!(
        r#""$PROVIDER" --config attached.yaml --listen {address} --insecure --kubeconfig "$LAB_KUBECONFIG""#
    );
    let mut command = lab_command(&address);
    command
        .current_dir(workspace::path("crates/e2e/tests/cluster/lab"))
        .env("PROVIDER", workspace::program("in-memory-provider"))
        .args(["--provider", &provider, "--scenario", "grow-and-shrink"])
        .arg("--karpenter")
        .arg(workspace::bridge());
    command
}

#[tokio::test]
async fn an_attached_provider_outlives_a_signal_to_the_group_and_deletes_busy_machines() {
    let mut lab = Process::start(attached_lab().await.process_group(0));
    lab.line_with(" running on ").await;
    // As `timeout` does.
    lab.signal(Signal::TERM);
    let group = Pid::from_raw(lab.id().try_into().unwrap()).unwrap();
    kill_process_group(group, Signal::TERM).unwrap();
    assert_eq!(lab.ended().await.code(), Some(130));
    assert_has(&lab.log(), "deleting the machines that this lab created");
    assert_has(&lab.log(), "The provider has no machines left.");
}

#[tokio::test]
async fn a_reader_that_goes_away_stops_the_lab_and_leaves_no_machine() {
    let mut command = attached_lab().await;
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut lab = command.spawn().unwrap();
    let output = BufReader::new(lab.stdout.take().unwrap());
    let has_joined = output
        .lines()
        .any(|line| line.unwrap().contains("joined as"));
    let ended = lab.wait_with_output().unwrap();
    assert!(has_joined, "{ended:?}");
    assert_eq!(ended.status.code(), Some(130));
    assert_eq!(String::from_utf8_lossy(&ended.stderr), "");
}

#[tokio::test]
async fn a_provider_that_cannot_start_is_named_with_its_last_words() {
    control_plane::programs().await;
    let taken = programs::bare().await;
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    for (address, said) in [
        (taken, "something already listens"),
        (free.unwrap().to_string(), "Its last lines:\n  no token"),
    ] {
        let mut command = lab_command(&address);
        command.args(["--autoscaler", "/bin/sh", "--provider", "echo no token"]);
        let mut lab = Process::start(&mut command);
        assert_eq!(lab.ended().await.code(), Some(2));
        assert_has(&lab.log(), said);
    }
}
