//! The reference expander in the lab, asked by the test.

use std::fs;
use std::path::{Path, PathBuf};

use scalewright_e2e::{Caller, assert_has, eventually, workspace};
use scalewright_lab::{Expander, Lab};
use scalewright_proto::expander::expander_client::ExpanderClient;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};

use crate::support::{choice_between, control_plane, programs};

pub const PRICES: &str = "prices: {groups: {snug: 0.5, roomy: 0.1}}";

pub fn write(folder: &Path, name: &str, text: &str) -> PathBuf {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

pub async fn lab_with_expander(provider: &str, folder: &Path) -> Lab {
    let lab = control_plane::lab(provider).await;
    let prices = write(folder, "prices.yaml", PRICES);
    let expander =
        Expander::program(&workspace::program("expander-provider"), Some(&prices)).unwrap();
    lab.start_expander(&expander).await.unwrap();
    lab
}

pub fn notable(lab: &Lab) -> String {
    let entries = lab.timeline().entries.into_iter();
    let notable = entries.filter(|entry| entry.is_notable());
    notable.map(|entry| format!("{entry}\n")).collect()
}

#[tokio::test]
async fn the_autoscaler_is_given_an_address_and_a_certificate_that_work() {
    let scratch = tempfile::tempdir().unwrap();
    let lab = lab_with_expander(&programs::bare().await, scratch.path()).await;
    let fake = "printf '%s\\n' \"$@\" >next && mv next flags\nexec sleep 1000";
    let fake = programs::script(scratch.path(), "autoscaler", fake);
    Caller::to(lab.provider_address()).keep_refreshing();
    lab.start_autoscaler(&fake, &[]).await.unwrap();
    let read = |name: &str| fs::read_to_string(lab.cluster().folder().join(name)).ok();
    let flags = eventually("its flags", async || read("flags")).await;
    let flag = |name| {
        flags
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
    };
    assert_eq!(flag("--expander="), "grpc,least-waste");

    let authority = Certificate::from_pem(read(flag("--grpc-expander-cert=")).unwrap());
    let channel = Channel::from_shared(format!("https://{}", flag("--grpc-expander-url=")))
        .unwrap()
        .tls_config(ClientTlsConfig::new().ca_certificate(authority))
        .unwrap();
    let mut expander = ExpanderClient::new(channel.connect().await.unwrap());
    let request = choice_between(["snug", "roomy"]);
    expander.best_options(request.clone()).await.unwrap();
    assert_has(&notable(&lab), "BestOptions(roomy +1, snug +1) -> roomy\n");

    lab.stop_expander();
    expander.best_options(request).await.unwrap_err();
    assert_has(
        &notable(&lab),
        "BestOptions(roomy +1, snug +1) -> Unavailable",
    );
    lab.cluster().check().unwrap();
}
