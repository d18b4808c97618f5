//! `scalewright lab` itself, with a shell script as the autoscaler's process.

use std::fs;
use std::path::{Path, PathBuf};

use scalewright_e2e::{Caller, Process, assert_has, eventually, process::Signal, until};
use scalewright_lab::Provider;
use scalewright_lab::timeline::Timeline;
use tempfile::TempDir;

use crate::support::{
    api::{KubeApi, read_json},
    control_plane,
    procfs::*,
    programs::{self, lab_command_with},
};

const USERS_KUBECONFIG: &str = "not even YAML: [";

struct Session {
    lab: Process,
    scratch: TempDir,
    folder: PathBuf,
    processes: Vec<PathBuf>,
    caller: Caller,
    provider: String,
}

impl Session {
    /// Starts a lab, and makes the autoscaler's first call for it.
    async fn start(args: &[&str]) -> Self {
        control_plane::programs().await;
        let scratch = tempfile::tempdir().unwrap();
        let report = scratch.path().join("environment");
        let fake = format!(
            "sleep 1000 &\nenv >env && mv env '{}'\nwait",
            report.display()
        );
        let provider = programs::bare().await;
        let mut command = lab_command_with(
            &provider,
            &programs::script(scratch.path(), "autoscaler", &fake),
        );
        fs::write(scratch.path().join("kubeconfig"), USERS_KUBECONFIG).unwrap();
        command
            .args(args)
            .args(["--timeline", "timeline.json"])
            .current_dir(scratch.path());
        command
            .env("KUBECONFIG", scratch.path().join("kubeconfig"))
            .env("CLOUD_TOKEN", "secret");
        let mut lab = Process::start(&mut command);
        lab.line_with("web has target 0").await;

        let environment =
            eventually("the autoscaler", async || fs::read_to_string(&report).ok()).await;
        assert!(
            !environment.contains("KUBECONFIG") && !environment.contains("CLOUD_TOKEN"),
            "{environment}"
        );
        let folder = PathBuf::from(
            environment
                .lines()
                .find_map(|line| line.strip_prefix("HOME="))
                .unwrap(),
        );
        let config = read_json(&folder.join("cloud-config.yaml"));
        let caller = Caller::to(config["address"].as_str().unwrap());

        let mut running = processes_in(&folder);
        assert_eq!(
            running.len(),
            6,
            "the control plane, the autoscaler and its child"
        );
        running.extend(
            processes()
                .into_iter()
                .filter(|(_, parent)| *parent == lab.id())
                .map(|(child, _)| child),
        );
        caller.refresh().await;
        lab.line_with("Ready after").await;
        Self {
            lab,
            scratch,
            folder,
            processes: running,
            caller,
            provider,
        }
    }

    async fn assert_no_machines(&self) {
        assert_has(&self.lab.log(), "The provider has no machines left.");
        let provider = Provider::new(&self.provider, None).unwrap();
        provider.ensure_empty().await.unwrap();
    }

    /// The exit code, once nothing is left.
    async fn end(&mut self) -> Option<i32> {
        let status = self.lab.ended().await;
        assert_all_end(&self.processes).await;
        until("the folder to go", async || !self.folder.exists()).await;
        assert_eq!(
            fs::read_to_string(self.scratch.path().join("kubeconfig")).unwrap(),
            USERS_KUBECONFIG
        );
        status.code()
    }
}

#[tokio::test]
async fn ctrl_c_saves_the_timeline_and_deletes_the_machines() {
    let mut session = Session::start(&[]).await;
    let export = session.lab.line_with("export KUBECONFIG=").await;
    let api = KubeApi::connect(Path::new(export.split('\'').nth(1).unwrap())).await;
    api.0.list_core_api_versions().await.unwrap();

    session.caller.increase("web", 1).await.unwrap();
    session.lab.signal(Signal::INT);
    assert_eq!(session.end().await, Some(0));
    session.assert_no_machines().await;
    let saved = Timeline::from_json(
        &fs::read_to_string(session.scratch.path().join("timeline.json")).unwrap(),
    )
    .unwrap();
    assert!(
        saved
            .entries
            .iter()
            .any(|entry| entry.to_string().contains("NodeGroupIncreaseSize(web, +1)"))
    );
}

#[tokio::test]
async fn sigterm_in_a_scenario_is_no_pass() {
    let mut session = Session::start(&["--scenario", "grow-and-shrink"]).await;
    session.caller.increase("web", 2).await.unwrap();
    session.lab.signal(Signal::TERM);
    session.lab.line_with("deleting the machines").await;
    session.lab.signal(Signal::TERM);
    assert_eq!(session.end().await, Some(130));
    session.assert_no_machines().await;
}

#[tokio::test]
async fn sigkill_leaves_nothing_either() {
    let mut session = Session::start(&[]).await;
    session.lab.signal(Signal::KILL);
    assert_eq!(session.end().await, None);
}

#[tokio::test]
async fn a_scenario_in_which_nothing_grows_exits_with_1() {
    let mut session = Session::start(&["--scenario", "grow-and-shrink", "--timeout", "2s"]).await;
    assert_eq!(session.end().await, Some(1));
    assert_has(
        &session.lab.log(),
        "grow-and-shrink failed: gave up waiting for every pod to run",
    );
}

#[tokio::test]
async fn a_scenario_that_runs_out_of_time_deletes_its_machines() {
    // One machine holds only one of the three pods.
    let mut session = Session::start(&["--scenario", "grow-and-shrink", "--timeout", "10s"]).await;
    session.caller.increase("web", 1).await.unwrap();
    assert_eq!(session.end().await, Some(1));
    session.assert_no_machines().await;
}

#[tokio::test]
async fn a_provider_with_machines_is_refused_before_anything_starts() {
    let address = programs::bare().await;
    Caller::to(&address).increase("web", 2).await.unwrap();
    let mut lab = Process::start(&mut lab_command_with(&address, Path::new("/bin/sh")));
    assert_eq!(lab.ended().await.code(), Some(2));
    assert!(
        lab.log().starts_with(&format!(
            "error: the provider at {address} already has instances"
        )),
        "{}",
        lab.log()
    );
}
