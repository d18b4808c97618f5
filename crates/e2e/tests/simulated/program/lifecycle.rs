//! Before the program serves, and when it is told to stop.

use std::process::Command;

use scalewright_e2e::process::{self, Signal};
use scalewright_e2e::{Sandbox, assert_has, sandbox::members, until, workspace};
use scalewright_sim::Setting;
use serde_json::{Value, json};

#[tokio::test]
async fn validate_tries_the_credentials_and_writes_nothing() {
    let sandbox = Sandbox::for_program().await;
    sandbox.sim.plant(members(2, "demo", "web")).unwrap();
    let report = sandbox.run("--validate").await.unwrap();
    assert!(report.contains("; 2 now"), "{report}");
    let machines = sandbox.sim.inventory().machines;
    assert!(machines.iter().all(|machine| machine.writes == 0));
    assert_eq!(sandbox.sim.inventory().created, 0);

    sandbox.write("token", "dop_v1_revoked");
    let complaint = sandbox.run("--validate").await.unwrap_err();
    assert!(complaint.contains("401"), "{complaint}");
    assert!(!complaint.contains("dop_v1_revoked"), "{complaint}");

    std::fs::remove_file(sandbox.path("token")).unwrap();
    let complaint = sandbox.run("--validate").await.unwrap_err();
    assert!(complaint.contains("token"), "{complaint}");
}

#[tokio::test]
async fn validate_shows_what_a_node_pool_can_require_and_which_prices_are_estimates() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config.json");
    let small = json!({"name": "small", "resources": {"cpu": 1, "memory": "3Gi"}});
    let karpenter = json!({"zones": ["rack-2", "rack-1"]});
    let config = json!({"cluster": "demo", "instanceTypes": [small], "karpenter": karpenter});
    std::fs::write(&file, config.to_string()).unwrap();

    let mut validate = Command::new(workspace::program("in-memory-provider"));
    validate.arg("--validate").arg("--config").arg(&file);
    let report = process::run(validate).await.unwrap();
    assert_has(&report, "from 0.042\n");
    assert_has(&report, "topology.kubernetes.io/zone: rack-1, rack-2\n");
    assert_has(&report, "the prices above are estimates");
}

#[tokio::test]
async fn the_error_that_ends_the_program_is_json_too() {
    let mut sandbox = Sandbox::for_program().await;
    sandbox.config["nodeGroup"] = json!([]);
    sandbox.save();
    let complaint = sandbox
        .run("--validate --log-format json")
        .await
        .unwrap_err();
    let line: Value = serde_json::from_str(&complaint).unwrap();
    assert_eq!(line["level"], "ERROR");
    assert!(line["message"].as_str().unwrap().contains("nodeGroups"));
}

#[tokio::test]
async fn a_provider_that_cannot_list_is_alive_and_not_ready() {
    let sandbox = Sandbox::for_program().await;
    sandbox.set(Setting::new("outage"));
    let program = sandbox.launch("--insecure").await;
    assert_eq!(program.get("/healthz").await.0, 200);
    assert_eq!(program.get("/readyz").await.0, 503);
    assert_eq!(program.metric("ready").await, Some(0.0));
    assert_eq!(program.get("/").await.0, 404);

    sandbox.sim.clear_all();
    program.until_metric("ready", |ready| ready == 1.0).await;
    assert_eq!(program.get("/readyz").await.0, 200);
}

#[tokio::test]
async fn sigterm_sends_accepted_deletes_settles_creates_and_drops_unsent_ones() {
    let mut sandbox = Sandbox::for_program().await;
    sandbox.config["maxConcurrency"] = json!(2);
    sandbox.save();
    sandbox.sim.plant(members(3, "demo", "web")).unwrap();
    let mut program = sandbox.start("--insecure").await;
    let caller = program.caller();
    let doomed = caller.until_running("web", 3).await;

    // The deletes are accepted, and the cloud has carried out none of them.
    sandbox.set(Setting::new("failed-delete"));
    caller.delete("web", &doomed).await.unwrap();
    let slow = Setting::new("slow").value(6).route("create");
    sandbox.set(slow);
    caller.increase("web", 20).await.unwrap();
    until("two creates", async || sandbox.sim.inventory().created >= 2).await;

    program.process.signal(Signal::TERM);
    program.until_logged("stopping").await;
    assert_eq!(program.get("/readyz").await.0, 503);
    assert!(sandbox.sim.inventory().deleted.is_empty());
    sandbox.sim.clear("failed-delete").unwrap();
    assert!(program.process.ended().await.success());

    let inventory = sandbox.sim.inventory();
    assert_eq!(inventory.deleted.len(), 3);
    assert!(inventory.created < 20);
    assert_eq!(program.logged("made a machine").len(), inventory.created);

    sandbox.sim.clear_all();
    let next = sandbox.start("--insecure").await;
    next.caller().until_running("web", inventory.created).await;
}
