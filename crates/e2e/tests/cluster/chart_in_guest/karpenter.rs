//! The Karpenter example, with the in-memory provider, whose machines never become Nodes.

use scalewright_e2e::workspace;
use serde_json::{Value, json};

use super::cert_manager::CertManager;
use super::images::{BRIDGE, Images, PROVIDER};
use super::release::Release;
use crate::chart::cluster::core;
use crate::karpenter::objects::{class, deployment, holds, pool};
use crate::support::api::{CLAIMS, POOLS};

#[tokio::test]
#[ignore = "builds images and boots a guest: run `cargo xtask test --only chart-in-guest`"]
async fn the_bridge_waits_for_its_crds_and_launches_through_a_renewal() {
    let cert_manager = CertManager::given();
    let images = Images::new()
        .with_provider("in-memory-provider")
        .with_bridge();
    let release = Release::prepare(&images, &cert_manager).await;
    let config = workspace::read("reference-providers/in-memory/config.karpenter.yaml");
    // The provider that launched the guest holds the Leases of the cluster `demo`.
    let config = config.replace("cluster: demo", "cluster: production");
    let changes = json!({
        "provider": {"image": PROVIDER, "config": config},
        "karpenter": {"image": BRIDGE},
    });
    release.install("karpenter.yaml", &changes).await;

    let waits = async || (release.logs("demo-bridge").await).contains("waiting for the CRDs");
    release.until("the bridge to miss its CRDs", waits).await;
    let print = format!(
        "ctr --namespace k8s.io run --rm {BRIDGE} crds /usr/local/bin/karpenter-bridge --print-crds"
    );
    release.apply(&release.shell(&print).await).await;
    release.until_ready("bridge", BRIDGE).await;
    release.apply(&class("plain", json!({})).to_string()).await;
    launch_and_delete(&release, "before").await;

    release.renew_certificates("demo-bridge").await;
    assert_eq!(release.restarts("provider").await, 0);
    // An open connection would go on under the old certificates.
    release.delete(&core("pods"), "demo-provider-0").await;
    release.until_ready("provider", PROVIDER).await;
    launch_and_delete(&release, "after").await;
    assert_eq!(release.restarts("bridge").await, 0);
}

async fn launch_and_delete(release: &Release, name: &str) {
    let workload = deployment(name, name, json!({"cpu": "1"}));
    for object in [pool(name, "plain", &[]), workload] {
        release.apply(&object.to_string()).await;
    }
    let is_launched = |claim: &Value| holds(claim, "Launched");
    let has_machine = async || release.list(CLAIMS).await.iter().any(is_launched);
    release.until("a machine", has_machine).await;

    release.delete(POOLS, name).await;
    let is_gone = async || release.list(CLAIMS).await.is_empty();
    release.until("the claim to go", is_gone).await;
}
