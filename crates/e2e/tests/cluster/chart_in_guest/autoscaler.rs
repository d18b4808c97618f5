//! The Cluster API example under a real Cluster Autoscaler.
//!
//! That provider's cloud is the API server, which is all that a guest can reach. Cluster API's
//! controllers run on the host, and the test plays the infrastructure provider and its kubelets.

use std::sync::atomic::Ordering;

use scalewright_e2e::{assert_has, workspace};
use serde_json::json;

use super::cert_manager::CertManager;
use super::images::{AUTOSCALER, Images, PROVIDER};
use super::release::Release;
use crate::cluster_api::live::Live;
use crate::guests::rig::PODS;
use crate::support::objects::text;

const NEXT_PROVIDER: &str = "localhost/provider:2";

const FLAGS: [&str; 8] = [
    "--scan-interval=5s",
    "--scale-down-unneeded-time=5s",
    "--scale-down-delay-after-add=0s",
    "--scale-down-delay-after-delete=0s",
    "--unremovable-node-recheck-timeout=5s",
    "--node-delete-delay-after-taint=0s",
    // An emulated CPU that is starting another container misses the usual deadlines.
    "--leader-elect-lease-duration=35s",
    "--leader-elect-renew-deadline=30s",
];

#[tokio::test]
#[ignore = "builds images and boots a guest: run `cargo xtask test --only chart-in-guest`"]
async fn a_release_scales_through_an_upgrade_a_renewal_and_a_rollback() {
    let (autoscaler, cert_manager) = (workspace::autoscalers().remove(0), CertManager::given());
    let images = Images::new()
        .with_provider("cluster-api-provider")
        .with_autoscaler(&autoscaler);
    let release = Release::prepare(&images, &cert_manager).await;
    let capi = Live::in_cluster(release.cluster()).await;
    capi.web(0).await;

    let life = async {
        install(&release, &capi).await;
        add_pod(&release, "first").await;
        a_mistake_stops_an_upgrade(&release).await;
        upgrade(&release).await;
        add_pod(&release, "second").await;
        renew(&release).await;
        remove_pod(&release, &capi, "first").await;
        release.helm("rollback demo 1").await.unwrap();
        until_running(&release, PROVIDER).await;
        remove_pod(&release, &capi, "second").await;
    };
    tokio::select! {
        () = life => {}
        () = capi.keep_playing() => {}
    }
    assert_eq!(capi.made.load(Ordering::Relaxed), 2);
    assert_eq!(capi.replicas("MachineDeployment", "web").await, 0);
}

async fn install(release: &Release, capi: &Live) {
    let namespace = &capi.namespace;
    let changes = json!({
        "provider": {
            "image": PROVIDER,
            "bindings": [{"clusterRole": namespace, "namespace": namespace}],
            "config": {"provider": {"discover": capi.config()["provider"]["discover"]}},
        },
        "clusterAutoscaler": {"image": AUTOSCALER, "timeout": "30s", "extraArgs": FLAGS},
        "tls": {"source": "cert-manager"},
    });
    release.install("cluster-api.yaml", &changes).await;
    until_running(release, PROVIDER).await;
}

/// The autoscaler's pod has the provider's image too, for its sidecar.
async fn until_running(release: &Release, image: &str) {
    for component in ["provider", "autoscaler"] {
        release.until_ready(component, image).await;
        if release.restarts(component).await > 0 {
            let logs = release.logs(&format!("demo-{component}")).await;
            panic!("the {component} was restarted:\n{logs}");
        }
    }
}

async fn a_mistake_stops_an_upgrade(release: &Release) {
    let before = release.pod("provider").await;
    let line = "upgrade demo ../chart --reuse-values --set provider.config.listIntervall=1m";
    assert_has(&release.helm(line).await.unwrap_err(), "pre-upgrade");

    let job = release.pod("validate").await;
    let ending = &job["status"]["containerStatuses"][0]["state"]["terminated"];
    assert_has(text(&ending["message"]), "listIntervall");
    let after = release.pod("provider").await;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
}

async fn upgrade(release: &Release) {
    let tag = format!("ctr --namespace k8s.io images tag {PROVIDER} {NEXT_PROVIDER}");
    release.shell(&tag).await;
    let line = format!("upgrade demo ../chart --reuse-values --set provider.image={NEXT_PROVIDER}");
    release.helm(&line).await.unwrap();
    until_running(release, NEXT_PROVIDER).await;
}

async fn renew(release: &Release) {
    release.renew_certificates("demo-client").await;
    let has_restarted = async || release.restarts("autoscaler").await > 0;
    release
        .until("the kubelet to restart the autoscaler", has_restarted)
        .await;
    release.until_ready("autoscaler", AUTOSCALER).await;
    assert_has(&release.logs("demo-autoscaler").await, "have changed");
    assert_eq!(release.restarts("autoscaler").await, 1);
    assert_eq!(release.restarts("provider").await, 0);
}

/// It needs a Machine to itself.
async fn add_pod(release: &Release, name: &str) {
    let resources = json!({"requests": {"cpu": "1500m"}});
    let container = json!({"name": "main", "image": "example.com/main", "resources": resources});
    let pod = json!({
        "metadata": {"name": name},
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    });
    release.post(PODS, pod).await;
    let path = format!("{PODS}/{name}");
    let is_placed = async || release.get(&path).await["spec"]["nodeName"].is_string();
    let what = format!("a Machine for the pod {name}");
    release.until(&what, is_placed).await;
}

async fn remove_pod(release: &Release, capi: &Live, name: &str) {
    let pod = release.get(&format!("{PODS}/{name}")).await;
    let mut others = capi.machine_names().await;
    others.retain(|machine| pod["spec"]["nodeName"] != *machine);
    release.delete(PODS, name).await;
    let is_gone = async || capi.machine_names().await == others;
    let what = format!("only the Machine of the pod {name} to go");
    release.until(&what, is_gone).await;
}
