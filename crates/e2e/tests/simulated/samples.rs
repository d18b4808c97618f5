//! Each sample configuration, unchanged but for its port, passes a strict read-only check.

use std::{fs, future::pending, net::SocketAddr, path::Path, time::Duration};

use digitalocean_provider::DigitalOcean;
use gce_provider::{Instances, ManagedGroups};
use scalewright::{Provider, Security};
use scalewright_check::{Check, Report, Target, Verdict};
use scalewright_sim::{Cloud, Simulator};
use tokio::{
    net::TcpListener,
    time::{Instant, sleep},
};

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
    let shipped =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../reference-providers/{cloud}"));
    let sample = fs::read_to_string(shipped.join(file)).unwrap();
    let usual_url = format!("http://127.0.0.1:{usual_port}");
    assert!(sample.contains(&usual_url), "it must be a simulator's");

    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join(file);
    fs::write(&config, sample.replace(&usual_url, &sim.url())).unwrap();
    let token = "sim-token.txt";
    fs::copy(shipped.join(token), folder.path().join(token)).unwrap();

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
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match Check::new(Target::new(address)).strict(true).run().await {
            Ok(report) => return report,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
        sleep(Duration::from_millis(200)).await;
    }
}
