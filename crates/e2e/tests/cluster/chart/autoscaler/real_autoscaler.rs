//! A real Cluster Autoscaler, where there is one.

use std::env;
use std::io::{Write, stderr};
use std::path::{self, Path, PathBuf};
use std::sync::atomic::Ordering;

use serde_json::json;

use super::{PROVIDER, VALUES, assert_probe_fails, start, start_sidecar};
use crate::container::Container;
use crate::shop;
use crate::site::{Site, core};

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

/// Writes past the test harness, which hides what a passing test prints.
#[allow(clippy::explicit_write, reason = "the harness captures eprintln!")]
fn paths_in(variable: &str, test: &str, needs: &str) -> Vec<PathBuf> {
    let named = env::var_os(variable).unwrap_or_default();
    let paths = env::split_paths(&named).filter_map(|one| path::absolute(one).ok());
    let paths: Vec<_> = paths.collect();
    if paths.is_empty() {
        let notice = format!("NOT TESTED: {test}. It needs the path of {needs} in {variable}.");
        writeln!(stderr(), "\n{notice}").unwrap();
    }
    paths
}

fn autoscalers(test: &str) -> Vec<PathBuf> {
    paths_in("SCALEWRIGHT_AUTOSCALERS", test, "a real Cluster Autoscaler")
}

#[tokio::test]
async fn a_real_autoscaler_scales_and_is_restarted_with_the_charts_rights() {
    for program in autoscalers("the chart's Cluster Autoscaler and its role") {
        let site = Site::start().await;
        site.make_certificates("certs", &[]).await;
        site.install(&format!("{VALUES} -f expander.yaml {}", site.simulated()))
            .await;
        let expander = start(&site, "expander", "expander-provider").await;
        scale_through_a_renewal(&site, "demo-autoscaler", &program).await;
        expander.stop();
        // Alone, the autoscaler would buy the smaller one.
        assert_eq!(
            site.cloud.inventory().deleted[0].machine_type,
            "s-4vcpu-8gb"
        );
    }
}

#[tokio::test]
async fn a_machine_that_never_joins_is_deleted_even_at_the_minimum() {
    for program in autoscalers("the deletion of a machine that never joins") {
        let site = Site::start().await;
        site.joins_fail.store(true, Ordering::SeqCst);
        site.make_certificates("certs", &[]).await;
        let minimum = "--set provider.config.nodeGroups[0].minSize=1";
        site.install(&format!("{VALUES} {minimum} {}", site.simulated()))
            .await;
        let provider = start(&site, "provider", PROVIDER).await;
        let autoscaler = Container::of(&site, "demo-autoscaler", "cluster-autoscaler").await;
        let flags = [
            "--scan-interval=1s",
            "--max-node-provision-time=15s",
            "--enforce-node-group-min-size=true",
        ];
        autoscaler.start(&program, &flags.map(String::from)).await;
        let is_deleted = async || !site.cloud.inventory().deleted.is_empty();
        site.until("the machine to be deleted", is_deleted).await;
        autoscaler.stop();
        provider.stop();
    }
}

#[tokio::test]
async fn upstreams_chart_works_with_our_values() {
    let test = "the values for upstream's chart, with that chart";
    let charts = paths_in("SCALEWRIGHT_UPSTREAM_CHART", test, "the chart");
    for (chart, program) in charts.iter().zip(autoscalers(test)) {
        let site = Site::start().await;
        site.make_certificates("certs", &[]).await;
        site.install(&format!("{VALUES} -f external.yaml {}", site.simulated()))
            .await;
        let tolerate = "--set tolerations[0].operator=Exists";
        let chart = chart.display();
        site.helm(&format!(
            "install ca {chart} -f upstream-chart.yaml {tolerate}"
        ))
        .await;
        scale_through_a_renewal(&site, "ca-externalgrpc", &program).await;
    }
}

async fn scale_through_a_renewal(site: &Site, pod: &str, program: &Path) {
    let provider = start(site, "provider", PROVIDER).await;
    let sidecar = start_sidecar(site, pod).await;
    let autoscaler = Container::of(site, pod, "cluster-autoscaler").await;
    // Without this flag, it would listen on every interface.
    assert!(autoscaler.flag("--address").starts_with("127.0.0.1:"));
    let flags = HURRY.map(String::from);
    autoscaler.start(program, &flags).await;
    autoscaler.until_passes("liveness").await;
    shop::open(site).await;
    let (_, metrics) = autoscaler.fetch(&json!(8085), "/metrics").await.unwrap();
    assert!(metrics.contains("cluster_autoscaler_scaled_up_nodes_total"));
    let status = site
        .get(&core("configmaps/cluster-autoscaler-status"))
        .await;
    assert!(!status.is_null());

    // With a new authority, only the new client certificate can delete the machine.
    site.make_certificates("new-authority", &[]).await;
    provider.mount().await;
    sidecar.mount().await;
    assert_probe_fails(&autoscaler, "have changed").await;
    autoscaler.start(program, &flags).await;
    autoscaler.until_passes("liveness").await;

    shop::close(site).await;
    assert!(autoscaler.passes("liveness").await);
    autoscaler.stop();
    provider.stop();
}
