//! A real Cluster Autoscaler, as the chart runs it.

use std::path::Path;
use std::sync::atomic::Ordering;

use scalewright_e2e::workspace::autoscalers;
use serde_json::json;

use super::{PROVIDER, VALUES, assert_probe_fails, start, start_sidecar};
use crate::chart::cluster::{TestCluster, core};
use crate::chart::container::Container;
use crate::chart::workload;

const HURRY: [&str; 7] = [
    "--scan-interval=1s",
    "--scale-down-unneeded-time=2s",
    "--scale-down-delay-after-add=0s",
    "--unremovable-node-recheck-timeout=1s",
    "--node-delete-delay-after-taint=0s",
    "--kube-client-qps=100",
    // So that it has a pod to evict.
    "--daemonset-eviction-for-empty-nodes=true",
];

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn a_real_autoscaler_scales_and_is_restarted_with_the_charts_permissions() {
    for program in autoscalers() {
        let cluster = TestCluster::start().await;
        cluster.make_certificates("certs", &[]).await;
        cluster
            .install_simulated(&format!("{VALUES} -f expander.yaml"))
            .await;
        let expander = start(&cluster, "expander", "expander-provider").await;
        scale_through_a_renewal(&cluster, "demo-autoscaler", &program).await;
        expander.stop();
        // Alone, the autoscaler would choose the smaller one.
        assert_eq!(
            cluster.cloud.inventory().deleted[0].machine_type,
            "s-4vcpu-8gb"
        );
    }
}

#[tokio::test]
#[ignore = "needs SCALEWRIGHT_AUTOSCALERS: the paths of Cluster Autoscaler programs, as in PATH"]
async fn a_machine_that_never_joins_is_deleted_even_at_the_minimum() {
    for program in autoscalers() {
        let cluster = TestCluster::start().await;
        cluster.joins_fail.store(true, Ordering::SeqCst);
        cluster.make_certificates("certs", &[]).await;
        let minimum = "--set provider.config.nodeGroups[0].minSize=1";
        cluster
            .install_simulated(&format!("{VALUES} {minimum}"))
            .await;
        let provider = start(&cluster, "provider", PROVIDER).await;
        let autoscaler = Container::of(&cluster, "demo-autoscaler", "cluster-autoscaler").await;
        let flags = [
            "--scan-interval=1s",
            "--max-node-provision-time=15s",
            "--enforce-node-group-min-size=true",
        ];
        autoscaler.start(&program, &flags.map(String::from)).await;
        let is_deleted = async || !cluster.cloud.inventory().deleted.is_empty();
        cluster.until("the machine to be deleted", is_deleted).await;
        autoscaler.stop();
        provider.stop();
    }
}

pub(super) async fn scale_through_a_renewal(cluster: &TestCluster, pod: &str, program: &Path) {
    let provider = start(cluster, "provider", PROVIDER).await;
    let sidecar = start_sidecar(cluster, pod).await;
    let autoscaler = Container::of(cluster, pod, "cluster-autoscaler").await;
    // Without this flag, it would listen on every interface.
    assert!(autoscaler.flag("--address").starts_with("127.0.0.1:"));
    let flags = HURRY.map(String::from);
    autoscaler.start(program, &flags).await;
    autoscaler.until_passes("liveness").await;
    workload::deploy(cluster).await;
    let (_, metrics) = autoscaler.fetch(&json!(8085), "/metrics").await.unwrap();
    assert!(metrics.contains("cluster_autoscaler_scaled_up_nodes_total"));
    let status = cluster
        .get(&core("configmaps/cluster-autoscaler-status"))
        .await;
    assert!(!status.is_null());

    // With a new authority, only the new client certificate can delete the machine.
    cluster.make_certificates("new-authority", &[]).await;
    provider.mount().await;
    sidecar.mount().await;
    assert_probe_fails(&autoscaler, "have changed").await;
    autoscaler.start(program, &flags).await;
    autoscaler.until_passes("liveness").await;

    workload::remove(cluster).await;
    assert!(autoscaler.passes("liveness").await);
    autoscaler.stop();
    provider.stop();
}
