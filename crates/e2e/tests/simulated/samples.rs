//! Each sample configuration, unchanged but for its port, passes a strict read-only check.

use std::{future::pending, net::SocketAddr};

use digitalocean_provider::DigitalOcean;
use gce_provider::{Instances, ManagedGroups};
use scalewright::{Provider, Security};
use scalewright_check::{Check, Report, Target, Verdict};
use scalewright_e2e::{eventually, workspace::copy_sample};
use scalewright_sim::{Cloud, Simulator};
use tokio::net::TcpListener;

#[tokio::test]
async fn the_digitalocean_sample_passes() {
    let provider = Provider::machines::<DigitalOcean>();
    check(provider, Cloud::DigitalOcean, 8091, "config.yaml").await;
}

#[tokio::test]
async fn the_managed_groups_sample_passes() {
    let provider = Provider::both::<ManagedGroups, Instances>();
    check(provider, Cloud::Gce, 8092, "config.yaml").await;
}

#[tokio::test]
async fn the_single_instances_sample_passes() {
    let provider = Provider::both::<ManagedGroups, Instances>();
    check(provider, Cloud::Gce, 8092, "config.instances.yaml").await;
}

async fn check(provider: Provider, cloud: Cloud, usual_port: u16, file: &str) {
    let sim = Simulator::start(cloud).await.unwrap();
    let usual_url = format!("http://127.0.0.1:{usual_port}");
    let (_copy, config) = copy_sample(&cloud.to_string(), file, &[(&usual_url, &sim.url())]);

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = provider.serve(&config, listener, Security::insecure(), pending());
    let report = tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        report = check_once_started(address) => report,
    };
    assert_eq!(report.verdict(), Verdict::Holds, "{report}");
}

/// A check gives a starting provider only a moment, which a busy machine can exceed.
async fn check_once_started(address: SocketAddr) -> Report {
    eventually("the provider", async || {
        let report = Check::new(Target::new(address)).strict(true).run().await;
        report.inspect_err(|error| println!("{error}")).ok()
    })
    .await
}
