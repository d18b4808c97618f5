//! Mode karpenter, with certificates as cert-manager would make them.

use std::env;
use std::path::PathBuf;

use serde_json::json;
use tokio::process::Command;

use crate::container::Container;
use crate::helm::{self, built};
use crate::kubelets::CLAIMS;
use crate::site::Site;
use crate::{cert_manager, shop};

fn bridge_program() -> PathBuf {
    let usual = || helm::tools().join("karpenter-bridge");
    let program = env::var_os("SCALEWRIGHT_BRIDGE").map_or_else(usual, PathBuf::from);
    assert!(
        program.exists(),
        "the bridge is not built; run `cargo xtask test --only bridge`"
    );
    program
}

async fn consolidate_after(site: &Site, wait: &str) {
    let change = json!({"spec": {"disruption": {"consolidateAfter": wait}}});
    let pool = "/apis/karpenter.sh/v1/nodepools/general";
    site.call("PATCH", pool, change).await.unwrap();
}

#[tokio::test]
async fn the_bridge_scales_up_and_down_with_the_charts_rights() {
    let (site, program) = (Site::start().await, bridge_program());
    let crds = helm::output(Command::new(&program).env_clear().arg("--print-crds")).await;
    site.apply(&crds.unwrap()).await;
    cert_manager::install(&site).await;
    let hurry = "--set karpenter.extraArgs={--batch-max-duration=2s}";
    site.install(&format!("-f karpenter.yaml {hurry} {}", site.simulated()))
        .await;
    cert_manager::issue(&site).await;

    let provider = Container::of(&site, "demo-provider", "provider").await;
    assert_eq!(provider.kubeconfig(), None);
    provider.start(&built("digitalocean-provider"), &[]).await;
    let bridge = Container::of(&site, "demo-bridge", "bridge").await;
    // It dials loopback here, and must still find the Service's name in the certificate.
    let address = bridge.flag("--provider-address");
    let host = address.split(':').next().unwrap();
    let name = format!("--provider-server-name={host}");
    bridge.start(&program, &[name]).await;
    provider.until_passes("readiness").await;
    for probe in ["startup", "liveness", "readiness"] {
        bridge.until_passes(probe).await;
    }

    site.apply(&helm::read("deploy/examples/node-pool.yaml"))
        .await;
    // On a slow machine, the new Node could be given up as empty before the pod is on it.
    consolidate_after(&site, "Never").await;
    shop::open(&site).await;
    consolidate_after(&site, "1s").await;
    let (_, metrics) = bridge.fetch(&json!("metrics"), "/metrics").await.unwrap();
    assert!(metrics.contains("karpenter_nodeclaims_created_total"));
    shop::close(&site).await;

    let class = "/apis/scalewright.dev/v1/nodeclasses/ubuntu";
    site.call("DELETE", class, json!(null)).await.unwrap();
    let is_clear = async || site.list(CLAIMS).await.is_empty() && site.get(class).await.is_null();
    site.until("the claim and the class to go", is_clear).await;
    bridge.stop();
    provider.stop();

    let may = async |what| site.may("demo-bridge", what).await;
    assert!(may("get secrets scalewright cloud-token").await);
    for what in [
        "get secrets scalewright demo-provider-tls",
        "list secrets scalewright",
        "create pods default",
        "create nodes",
    ] {
        assert!(!may(what).await, "the bridge may {what}");
    }
}
