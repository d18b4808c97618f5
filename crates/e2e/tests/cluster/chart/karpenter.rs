//! Mode karpenter.

use std::fs;
use std::process::Command;

use rcgen::{DnType, KeyPair};
use scalewright_e2e::certificates::{Authority, CLIENT, start_of_year};
use scalewright_e2e::{process, workspace};
use serde_json::json;

use super::cluster::{TestCluster, core};
use super::container::Container;
use super::helm::NAMESPACE;
use super::{cert_manager, workload};
use crate::karpenter::objects::class;
use crate::support::api::{CLAIMS, CLASSES, POOLS};
use crate::support::objects::holds;

async fn apply_crds(cluster: &TestCluster) {
    let mut bridge = Command::new(workspace::bridge());
    bridge.env_clear().arg("--print-crds");
    let crds = process::run(bridge).await;
    cluster.apply(&crds.unwrap()).await;
}

/// It dials loopback here, and must still find the Service's name in the certificate.
async fn start(bridge: &Container<'_>) {
    let address = bridge.flag("--provider-address");
    let host = address.split(':').next().unwrap();
    let name = format!("--provider-server-name={host}");
    bridge.start(&workspace::bridge(), &[name]).await;
}

async fn consolidate_after(cluster: &TestCluster, wait: &str) {
    let change = json!({"spec": {"disruption": {"consolidateAfter": wait}}});
    cluster.patch(&format!("{POOLS}/general"), change).await;
}

#[tokio::test]
async fn the_bridge_scales_up_and_down_with_the_charts_permissions() {
    let cluster = TestCluster::start().await;
    cert_manager::install(&cluster).await;
    let hurry = "--set karpenter.extraArgs={--batch-max-duration=2s}";
    cluster
        .install_simulated(&format!("-f karpenter.yaml {hurry}"))
        .await;
    cert_manager::issue(&cluster).await;

    let provider = Container::of(&cluster, "demo-provider", "provider").await;
    provider
        .start(&workspace::program("digitalocean-provider"), &[])
        .await;
    let bridge = Container::of(&cluster, "demo-bridge", "bridge").await;
    start(&bridge).await;
    provider.until_passes("readiness").await;

    // The CRDs come last, and the same process must then do all that follows.
    let waits = async || cluster.log("bridge").contains("waiting for the CRDs");
    cluster.until("the bridge to miss its CRDs", waits).await;
    apply_crds(&cluster).await;
    for probe in ["startup", "liveness", "readiness"] {
        bridge.until_passes(probe).await;
    }

    cluster
        .apply(&workspace::read("deploy/examples/node-pool.yaml"))
        .await;
    // On a slow machine, the new Node could be given up as empty before the pod is on it.
    consolidate_after(&cluster, "Never").await;
    workload::deploy(&cluster).await;
    consolidate_after(&cluster, "1s").await;
    let (_, metrics) = bridge.fetch(&json!("metrics"), "/metrics").await.unwrap();
    assert!(metrics.contains("karpenter_nodeclaims_created_total"));
    workload::remove(&cluster).await;

    cluster.delete(CLASSES, "ubuntu").await;
    let is_clear = async || {
        cluster.list(CLAIMS).await.is_empty() && cluster.find(CLASSES, "ubuntu").await.is_none()
    };
    cluster
        .until("the claim and the class to go", is_clear)
        .await;
    bridge.stop();
    provider.stop();

    let may = async |what| cluster.may("demo-bridge", what).await;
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
    let cluster = TestCluster::start().await;
    apply_crds(&cluster).await;
    cluster.make_certificates("certs", &[]).await;
    leave_one_client_secret_for_both_services(&cluster).await;
    let mode = "mode=karpenter,clusterAutoscaler.image=,karpenter.image=example.com/bridge:1";
    let values = format!("-f cluster-autoscaler.yaml --set {mode}");
    cluster.install_simulated(&values).await;
    let provider = Container::of(&cluster, "demo-provider", "provider").await;
    provider
        .start(&workspace::program("digitalocean-provider"), &[])
        .await;
    provider.until_passes("readiness").await;
    let bridge = Container::of(&cluster, "demo-bridge", "bridge").await;
    start(&bridge).await;
    until_a_class_is_validated(&cluster, "before").await;

    cluster.make_certificates("certs", &["--renew"]).await;
    bridge.mount().await;
    // An open connection would go on under the old certificate.
    provider
        .start(&workspace::program("digitalocean-provider"), &[])
        .await;
    provider.until_passes("readiness").await;
    until_a_class_is_validated(&cluster, "after").await;
    bridge.stop();
    provider.stop();
}

/// The Secrets that `scalewright certs` made before a certificate could name its service.
async fn leave_one_client_secret_for_both_services(cluster: &TestCluster) {
    let signer = fs::read_to_string(cluster.control_plane.folder().join("certs/ca.key"));
    let subject = [
        (DnType::OrganizationName, NAMESPACE),
        (DnType::CommonName, "demo authority"),
    ];
    let authority = Authority::with_key(&subject, KeyPair::from_pem(&signer.unwrap()).unwrap());
    let pair = authority.issue_for(&[], &[CLIENT], start_of_year(2100));

    cluster.delete(&core("secrets"), "demo-bridge-tls").await;
    let files = json!({"stringData": {"tls.crt": pair.cert, "tls.key": pair.key}});
    let client = core("secrets/demo-client-tls");
    cluster.patch(&client, files).await;
}

async fn until_a_class_is_validated(cluster: &TestCluster, name: &str) {
    let parameters = json!({"image": "ubuntu-24-04-x64"});
    cluster.post(CLASSES, class(name, parameters)).await;
    let is_ready = async || holds(&cluster.get(&format!("{CLASSES}/{name}")).await, "Ready");
    cluster.until(&format!("the class {name}"), is_ready).await;
}
