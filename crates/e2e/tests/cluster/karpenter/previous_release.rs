//! Today's bridge and provider, each with the other's previous release.

use std::path::PathBuf;
use std::process::Command;

use scalewright_e2e::{Process, assert_has, workspace};
use serde_json::{Value, json};

use super::bridge::*;
use super::objects::*;
use crate::support::{programs, timeline_text};

fn previous(program: &str) -> PathBuf {
    let what = "a folder with the last release's karpenter-bridge and in-memory-provider";
    workspace::paths_in("SCALEWRIGHT_PREVIOUS_RELEASE", what)[0].join(program)
}

async fn launch(karpenter: &Karpenter, scenario: &str) -> Value {
    let pod = deployment(scenario, scenario, json!({"cpu": 1}));
    karpenter.apply([pool(scenario, "lab", &[]), pod]).await;
    karpenter.claim_under(scenario).await
}

#[tokio::test]
#[ignore = "set SCALEWRIGHT_PREVIOUS_RELEASE, as karpenter-bridge/README.md describes"]
async fn the_old_bridge_drives_a_new_provider_and_its_claims_outlast_the_upgrade() {
    let config = config("in-memory", "config.karpenter.yaml", None);
    let (_provider, address) = programs::provider("in-memory", config.path()).await;
    let old = previous("karpenter-bridge");
    let karpenter = Karpenter::start_with(&old, &address, &json!({})).await;
    let (kept, removed) = tokio::join!(launch(&karpenter, "kept"), launch(&karpenter, "removed"));
    karpenter.delete(DEPLOYMENTS, "removed").await;
    karpenter.remove_claim(&removed).await;

    let pool_path = format!("{POOLS}/kept");
    let hashes = async || karpenter.get(&pool_path).await["metadata"]["annotations"].clone();
    let before = hashes().await;
    assert!(before["karpenter.sh/nodepool-hash"].is_string(), "{before}");
    karpenter.restart_bridge().await;
    // A new bridge judges every claim as it starts, which is long before this one is ready.
    launch(&karpenter, "later").await;
    assert_eq!(hashes().await, before);
    let now = karpenter.claim_under("kept").await;
    assert_eq!(name(&now), name(&kept));
    assert!(!holds(&now, "Drifted"), "{now:#}");
    assert_eq!(karpenter.finish(&[]).await.1.len(), 2);
}

#[tokio::test]
#[ignore = "set SCALEWRIGHT_PREVIOUS_RELEASE, as karpenter-bridge/README.md describes"]
async fn the_new_bridge_drives_an_old_provider_and_replaces_what_it_cannot_reboot() {
    let config = config("in-memory", "config.karpenter.yaml", None);
    let mut command = Command::new(previous("in-memory-provider"));
    command.args(["--listen=127.0.0.1:0", "--insecure", "--config"]);
    let mut provider = Process::start(command.arg(config.path()));
    let address = provider.address_after("listening").await.unwrap();
    let karpenter = Karpenter::start(&address, &json!({})).await;

    let first = launch(&karpenter, "hung").await;
    karpenter.request_reboot(&first).await;
    karpenter.until_removed(&first).await;
    assert_ne!(name(&karpenter.claim_under("hung").await), name(&first));
    let timeline = timeline_text(&karpenter.finish(&[]).await.0);
    assert_has(&timeline, "reboot not implemented");
    assert!(!timeline.contains("Reboot(in-memory://"), "{timeline}");
}
