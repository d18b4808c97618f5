//! `scalewright lab --guests` itself.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use scalewright_e2e::{Process, assert_has, process, workspace};
use scalewright_lab::timeline::Timeline;

use super::rig::{PARAMETERS, sample};
use crate::support::{programs, timeline_text};

/// Two addresses that nothing listens at.
fn free_addresses() -> [String; 2] {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().to_string())
}

fn lab_with_guests(address: &str, simulator: &str, bridge: &Path) -> Command {
    let provider = format!(
        r#"'{}' --config config.guests.yaml --listen {address} --insecure --kubeconfig "$LAB_KUBECONFIG""#,
        workspace::program("gce-provider").display()
    );
    let mut command = programs::lab_command(address);
    command.args(["--guests", "--simulator-listen", simulator]);
    command.args(["--provider", &provider, "--class-parameters", PARAMETERS]);
    command.arg("--karpenter").arg(bridge);
    command
}

#[tokio::test]
#[ignore = "boots a guest: run `cargo xtask test --only guests`"]
async fn a_join_that_fails_ends_the_scenario_with_its_boot_log_and_no_token() {
    workspace::installer().guest_image().await.unwrap();
    let [address, simulator] = free_addresses();
    let own_template = (
        "method: kubeadm",
        "method: kubeadm\n  templateFile: join.j2",
    );
    let (folder, _) = sample(&format!("http://{simulator}"), &[own_template]);
    let file = |name: &str| folder.path().join(name);
    fs::write(file("join.j2"), include_str!("mistaken.sh.j2")).unwrap();

    let mut command = lab_with_guests(&address, &simulator, &workspace::bridge());
    command.args(["--scenario=grow-and-shrink", "--timeline=timeline.json"]);
    command.env("PATH", env::var_os("PATH").unwrap());
    let mut lab = Process::start(command.current_dir(&folder));
    // Each wait has a limit of its own.
    for news in ["is booting", "is running its user data", "cannot join"] {
        lab.line_with(news).await;
    }
    assert_eq!(lab.ended().await.code(), Some(1));
    assert_has(&lab.log(), "cannot join: its user data failed");
    assert_has(&lab.log(), "The provider has no machines left.");

    let saved = Timeline::from_json(&fs::read_to_string(file("timeline.json")).unwrap());
    for text in [lab.log(), timeline_text(&saved.unwrap())] {
        assert_has(&text, "error execution phase kubelet-wait-bootstrap");
        let (_, kubelets) = text.split_once("| kubelet: ").expect(&text);
        assert_has(kubelets, "node-role.kubernetes.io/worker");
        let (_, token) = text.split_once("+ token=").expect(&text);
        assert!(token[6..].starts_with(".[hidden]\n"), "{text}");
    }
}

#[tokio::test]
async fn mistakes_and_missing_programs_are_named_before_anything_is_downloaded() {
    let cache = tempfile::tempdir().unwrap();
    let [address, simulator] = free_addresses();
    let complaint = async |simulator: &str, flags: &[&str]| {
        let mut command = lab_with_guests(&address, simulator, Path::new("/bin/sh"));
        command.args(flags).arg("--cache").arg(cache.path());
        process::run(command).await.unwrap_err()
    };
    // The command's PATH is empty.
    assert_has(
        &complaint(&simulator, &[]).await,
        "apt-get install --no-install-recommends qemu-system-x86 socat mmdebstrap ",
    );
    assert_has(
        &complaint(&simulator, &["--load-images", "/bin/sh"]).await,
        "/bin/sh is not an uncompressed archive of images",
    );
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_has(
        &complaint(&taken.local_addr().unwrap().to_string(), &[]).await,
        "serves a simulator of its own",
    );
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 0);
}
