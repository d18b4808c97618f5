//! Karpenter's own regression suite, against the bridge and the in-memory provider.
//!
//! A spec needs a whole cluster and mostly waits, so each test runs a share of them in its own lab.

mod cluster;
mod shares;
mod suite;

use self::shares::Share;

async fn run(share: Share) {
    let suite = suite::built();
    let lab = cluster::RegressionLab::start(share, suite).await;
    let specs = lab.run(suite, share).await;
    share.judge(&specs);
    lab.finish().await;
}

#[tokio::test]
#[ignore = "cargo xtask test --only karpenter-regression"]
async fn node_claims() {
    run(Share::NodeClaims).await;
}

#[tokio::test]
#[ignore = "cargo xtask test --only karpenter-regression"]
async fn capacity_buffers() {
    run(Share::CapacityBuffers).await;
}

#[tokio::test]
#[ignore = "cargo xtask test --only karpenter-regression"]
async fn static_capacity() {
    run(Share::StaticCapacity).await;
}

#[tokio::test]
#[ignore = "cargo xtask test --only karpenter-regression"]
async fn the_rest() {
    run(Share::Rest).await;
}
