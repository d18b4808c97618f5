//! Modes cluster-autoscaler and external, with the Secrets of `scalewright certs`.

mod fake_autoscaler;
mod real_autoscaler;
mod upstream_chart;

use scalewright_e2e::workspace;
use serde_json::json;

use crate::chart::cluster::TestCluster;
use crate::chart::container::Container;

const VALUES: &str = "-f cluster-autoscaler.yaml";
const PROVIDER: &str = "digitalocean-provider";

async fn start<'a>(cluster: &'a TestCluster, name: &str, program: &str) -> Container<'a> {
    let container = Container::of(cluster, &format!("demo-{name}"), name).await;
    container.start(&workspace::program(program), &[]).await;
    container.until_passes("readiness").await;
    assert!(container.passes("liveness").await);
    container
}

async fn start_sidecar<'a>(cluster: &'a TestCluster, pod: &str) -> Container<'a> {
    let sidecar = Container::of(cluster, pod, "sidecar").await;
    sidecar.start(&workspace::program(PROVIDER), &[]).await;
    sidecar.until_passes("startup").await;
    sidecar
}

async fn assert_probe_fails(autoscaler: &Container<'_>, reason: &str) {
    assert!(!autoscaler.passes("liveness").await);
    let answer = autoscaler.fetch(&json!(8085), "/health-check").await;
    let (status, body) = answer.unwrap();
    assert!(status == 503 && body.contains(reason), "{status} {body}");
}
