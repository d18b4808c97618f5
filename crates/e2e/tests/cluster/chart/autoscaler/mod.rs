//! Modes cluster-autoscaler and external, with the Secrets of `scalewright certs`.

mod real;
mod stand_in;

use serde_json::json;

use crate::container::Container;
use crate::helm::built;
use crate::site::Site;

const VALUES: &str = "-f cluster-autoscaler.yaml";
const PROVIDER: &str = "digitalocean-provider";

async fn start<'a>(site: &'a Site, name: &str, program: &str) -> Container<'a> {
    let container = Container::of(site, &format!("demo-{name}"), name).await;
    container.start(&built(program), &[]).await;
    container.until_passes("readiness").await;
    assert!(container.passes("liveness").await);
    container
}

async fn start_sidecar<'a>(site: &'a Site, pod: &str) -> Container<'a> {
    let sidecar = Container::of(site, pod, "sidecar").await;
    sidecar.start(&built(PROVIDER), &[]).await;
    sidecar.until_passes("startup").await;
    sidecar
}

async fn assert_probe_fails(autoscaler: &Container<'_>, reason: &str) {
    assert!(!autoscaler.passes("liveness").await);
    let answer = autoscaler.fetch(&json!(8085), "/health-check").await;
    let (status, body) = answer.unwrap();
    assert!(status == 503 && body.contains(reason), "{status} {body}");
}
