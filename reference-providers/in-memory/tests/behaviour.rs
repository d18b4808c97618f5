//! The kit's behaviour suite. It makes and deletes machines, so it never reads `config.yaml`.

use in_memory_provider::InMemory;
use scalewright::testing::{Autoscaler, Launches};

/// Once the provider calls a real API, start a fake of it here, and put the fake's URL in the
/// `provider` block. Never use a real URL or a real credential.
async fn start(quota: usize) -> Autoscaler<InMemory> {
    let config = format!(
        "
cluster: test
instanceTypes:
  - name: small
    resources: {{cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 110}}
nodeGroups:
  - {{id: web, instanceType: small, zone: zone-a, maxSize: 5}}
provider:
  bootTime: 30s
  quota: {{small: {quota}}}
"
    );
    Autoscaler::machines(&config).await.unwrap()
}

// ANCHOR: suite
#[tokio::test(start_paused = true)]
async fn a_group_grows_and_shrinks() {
    let mut autoscaler = start(5).await;
    let verdict = autoscaler.check_behaviour("web", Launches::Run).await;
    verdict.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_launch_over_the_quota_is_reported() {
    let mut autoscaler = start(0).await;
    let verdict = autoscaler.check_behaviour("web", Launches::RunOut).await;
    verdict.unwrap();
}
// ANCHOR_END: suite
