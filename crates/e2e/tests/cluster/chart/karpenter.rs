//! Mode karpenter.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, Issuer, KeyPair,
};
use serde_json::json;
use tokio::process::Command;

use crate::container::Container;
use crate::helm::{self, built};
use crate::kubelets::CLAIMS;
use crate::site::{Site, core};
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

async fn site_with_crds() -> Arc<Site> {
    let site = Site::start().await;
    let mut bridge = Command::new(bridge_program());
    let crds = helm::output(bridge.env_clear().arg("--print-crds")).await;
    site.apply(&crds.unwrap()).await;
    site
}

/// It dials loopback here, and must still find the Service's name in the certificate.
async fn start(bridge: &Container<'_>) {
    let address = bridge.flag("--provider-address");
    let host = address.split(':').next().unwrap();
    let name = format!("--provider-server-name={host}");
    bridge.start(&bridge_program(), &[name]).await;
}

async fn consolidate_after(site: &Site, wait: &str) {
    let change = json!({"spec": {"disruption": {"consolidateAfter": wait}}});
    let pool = "/apis/karpenter.sh/v1/nodepools/general";
    site.call("PATCH", pool, change).await.unwrap();
}

#[tokio::test]
async fn the_bridge_scales_up_and_down_with_the_charts_rights() {
    let site = site_with_crds().await;
    cert_manager::install(&site).await;
    let hurry = "--set karpenter.extraArgs={--batch-max-duration=2s}";
    site.install(&format!("-f karpenter.yaml {hurry} {}", site.simulated()))
        .await;
    cert_manager::issue(&site).await;

    let provider = Container::of(&site, "demo-provider", "provider").await;
    provider.start(&built("digitalocean-provider"), &[]).await;
    let bridge = Container::of(&site, "demo-bridge", "bridge").await;
    start(&bridge).await;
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
        "update leases.coordination.k8s.io kube-system kube-scheduler",
    ] {
        assert!(!may(what).await, "the bridge may {what}");
    }
}

#[tokio::test]
async fn a_file_with_node_groups_and_one_client_secret_serve_until_a_renewal_and_after() {
    let site = site_with_crds().await;
    site.make_certificates("certs", &[]).await;
    leave_one_client_secret_for_both_services(&site).await;
    let mode = "mode=karpenter,clusterAutoscaler.image=,karpenter.image=example.com/bridge:1";
    let values = format!("-f cluster-autoscaler.yaml --set {mode}");
    site.install(&format!("{values} {}", site.simulated()))
        .await;
    let provider = Container::of(&site, "demo-provider", "provider").await;
    provider.start(&built("digitalocean-provider"), &[]).await;
    provider.until_passes("readiness").await;
    let bridge = Container::of(&site, "demo-bridge", "bridge").await;
    start(&bridge).await;
    until_a_class_is_validated(&site, "before").await;

    site.make_certificates("certs", &["--renew"]).await;
    bridge.mount().await;
    // An open connection would go on under the old certificate.
    provider.start(&built("digitalocean-provider"), &[]).await;
    provider.until_passes("readiness").await;
    until_a_class_is_validated(&site, "after").await;
    bridge.stop();
    provider.stop();
}

/// The Secrets that `scalewright certs` made before a certificate could name its service.
async fn leave_one_client_secret_for_both_services(site: &Site) {
    let signer = fs::read_to_string(site.cluster.folder().join("certs/ca.key"));
    let mut subject = DistinguishedName::new();
    subject.push(DnType::OrganizationName, helm::NAMESPACE);
    subject.push(DnType::CommonName, "demo authority");
    let mut issuer = CertificateParams::default();
    issuer.distinguished_name = subject;
    let authority = Issuer::new(issuer, KeyPair::from_pem(&signer.unwrap()).unwrap());
    let mut params = CertificateParams::default();
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    let key = KeyPair::generate().unwrap();
    let certificate = params.signed_by(&key, &authority).unwrap();

    let bridge = core("secrets/demo-bridge-tls");
    site.call("DELETE", &bridge, json!(null)).await.unwrap();
    let files =
        json!({"stringData": {"tls.crt": certificate.pem(), "tls.key": key.serialize_pem()}});
    let client = core("secrets/demo-client-tls");
    site.call("PATCH", &client, files).await.unwrap();
}

async fn until_a_class_is_validated(site: &Site, name: &str) {
    let classes = "/apis/scalewright.dev/v1/nodeclasses";
    let class = json!({
        "apiVersion": "scalewright.dev/v1",
        "kind": "NodeClass",
        "metadata": {"name": name},
        "spec": {"parameters": {"image": "ubuntu-24-04-x64"}},
    });
    site.post(classes, class).await;
    let is_ready = async || {
        let class = site.get(&format!("{classes}/{name}")).await;
        let mut conditions = helm::items(&class["status"]["conditions"]);
        conditions.any(|one| one["type"] == "Ready" && one["status"] == "True")
    };
    site.until(&format!("the class {name}"), is_ready).await;
}
