//! Whether the doctor can tell that a provider's list is too old.

use scalewright_e2e::{Sandbox, until};
use scalewright_sim::Setting;
use serde_json::json;

use super::{Bare, RecordedApi, doctor, evidence, outcome};
use crate::support::control_plane;

#[tokio::test]
async fn the_kit_is_stale_when_nobody_refreshes_it_and_when_it_cannot_list() {
    let mut sandbox = Sandbox::for_program().await;
    let (program, cluster) = (
        sandbox.start("--insecure").await,
        control_plane::start().await,
    );
    let api = RecordedApi::start(&cluster).await;
    let reads = ["--address", &program.address];
    let refreshes = ["--address", &program.address, "--refresh"];
    let (_, report) = doctor(&api, &reads).await;
    assert_eq!(
        outcome(&report, "CLUSTER-4")["status"],
        "passed",
        "{report:#}"
    );

    sandbox.config["maxStaleness"] = json!("5s");
    sandbox.save();
    program.caller().refresh().await;
    let findings = async |args| evidence(&doctor(&api, args).await.1, "CLUSTER-4");
    until("a list that nobody has taken up", async || {
        findings(&reads[..]).await.contains("waiting for a Refresh")
    })
    .await;
    until("the Refresh", async || {
        findings(&refreshes[..]).await.is_empty()
    })
    .await;

    sandbox.set(Setting::new("revoked-token"));
    until("the cloud's reason", async || {
        let found = findings(&reads[..]).await;
        found.contains("older than maxStaleness") && found.contains("401")
    })
    .await;
    assert!(findings(&refreshes[..]).await.contains("Refresh()"));
}

#[tokio::test]
async fn a_provider_that_gives_no_age_is_judged_only_by_a_refresh() {
    let (bare, cluster) = (Bare::start(None).await, control_plane::start().await);
    let api = RecordedApi::start(&cluster).await;
    let has_refreshed = || bare.calls.distinct().contains(&"Refresh".to_owned());

    let (_, report) = doctor(&api, &["--address", &bare.address]).await;
    let rule = outcome(&report, "CLUSTER-4");
    assert!(rule["status"] != "passed" && !has_refreshed(), "{rule:#}");
    assert!(rule["notes"].to_string().contains("--refresh"), "{rule:#}");

    let (_, report) = doctor(&api, &["--address", &bare.address, "--refresh"]).await;
    let rule = outcome(&report, "CLUSTER-4");
    assert!(rule["status"] == "passed" && has_refreshed(), "{rule:#}");
}
