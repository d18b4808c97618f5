//! Before the program serves, and when it is told to stop.

use scalewright_sim::Setting;
use serde_json::{Value, json};

use crate::support::{Site, marked, until};

#[tokio::test]
async fn validate_tries_the_credentials_and_writes_nothing() {
    let site = Site::new().await;
    site.sim.plant(marked(2)).unwrap();
    let report = site.run("--validate").await.unwrap();
    assert!(report.contains("; 2 now"), "{report}");
    let machines = site.sim.inventory().machines;
    assert!(machines.iter().all(|machine| machine.writes == 0));
    assert_eq!(site.sim.inventory().created, 0);

    site.write("token", "dop_v1_revoked");
    let complaint = site.run("--validate").await.unwrap_err();
    assert!(complaint.contains("401"), "{complaint}");
    assert!(!complaint.contains("dop_v1_revoked"), "{complaint}");

    std::fs::remove_file(site.path("token")).unwrap();
    let complaint = site.run("--validate").await.unwrap_err();
    assert!(complaint.contains("token"), "{complaint}");
}

#[tokio::test]
async fn the_error_that_ends_the_program_is_json_too() {
    let mut site = Site::new().await;
    site.config["nodeGroup"] = json!([]);
    site.save();
    let complaint = site.run("--validate --log-format json").await.unwrap_err();
    let line: Value = serde_json::from_str(&complaint).unwrap();
    assert_eq!(line["level"], "ERROR");
    assert!(line["message"].as_str().unwrap().contains("nodeGroups"));
}

#[tokio::test]
async fn a_provider_that_cannot_list_is_alive_and_not_ready() {
    let site = Site::new().await;
    site.sim.set(Setting::new("outage")).unwrap();
    let program = site.launch("--insecure").await;
    assert_eq!(program.get("/healthz").await.0, 200);
    assert_eq!(program.get("/readyz").await.0, 503);
    assert_eq!(program.metric("ready").await, Some(0.0));
    assert_eq!(program.get("/").await.0, 404);

    site.sim.clear_all();
    program.until_metric("ready", |ready| ready == 1.0).await;
    assert_eq!(program.get("/readyz").await.0, 200);
}

#[tokio::test]
async fn sigterm_sends_accepted_deletes_settles_creates_and_drops_unsent_ones() {
    let mut site = Site::new().await;
    site.config["maxConcurrency"] = json!(2);
    site.save();
    site.sim.plant(marked(3)).unwrap();
    let mut program = site.start("--insecure").await;
    let mut caller = program.caller();
    let doomed = caller.until_running("web", 3).await;

    // The deletes are accepted, and the cloud has carried out none of them.
    site.sim.set(Setting::new("failed-delete")).unwrap();
    caller.delete("web", &doomed).await.unwrap();
    let slow = Setting::new("slow").value(6).route("create");
    site.sim.set(slow).unwrap();
    caller.increase("web", 20).await.unwrap();
    until("two creates", async || site.sim.inventory().created >= 2).await;

    program.terminate().await;
    program.until_logged("stopping").await;
    assert_eq!(program.get("/readyz").await.0, 503);
    assert!(site.sim.inventory().deleted.is_empty());
    site.sim.clear("failed-delete").unwrap();
    assert!(program.exit().await.success());

    let inventory = site.sim.inventory();
    assert_eq!(inventory.deleted.len(), 3);
    assert!(inventory.created < 20);
    assert_eq!(program.logged("made a machine").len(), inventory.created);

    site.sim.clear_all();
    let next = site.start("--insecure").await;
    next.caller().until_running("web", inventory.created).await;
}
