//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, fs, future::pending, net::SocketAddr};

use gce_provider::{Instances, ManagedGroups};
use scalewright::{Provider, Security};
use scalewright_check::{KarpenterCheck, Report, Target};
use serde_json::json;
use tokio::net::TcpListener;

use crate::fake_cloud::FakeCloud;

#[tokio::test]
async fn managed_groups_keep_the_contract() -> Result<(), Box<dyn Error>> {
    serve_and(true, scalewright_check::verify).await
}

#[tokio::test]
async fn single_instances_keep_the_contract() -> Result<(), Box<dyn Error>> {
    serve_and(false, scalewright_check::verify).await
}

#[tokio::test]
async fn single_instances_keep_karpenters_contract() -> Result<(), Box<dyn Error>> {
    let class = |key| format!("{{template: global/instanceTemplates/node, userDataKey: {key}}}");
    serve_and(false, async |address| {
        KarpenterCheck::new(Target::new(address).deadline(KarpenterCheck::USUAL_DEADLINE))
            .parameters(class("user-data").parse()?)
            .changed_parameters(class("other-data").parse()?)
            .credential("token", "fake-token")
            .verify()
            .await
    })
    .await
}

async fn serve_and(
    native_groups: bool,
    check: impl AsyncFnOnce(SocketAddr) -> Result<Report, scalewright_check::Error>,
) -> Result<(), Box<dyn Error>> {
    let cloud = FakeCloud::start().await;
    let mut config = cloud.config(native_groups);
    config["nativeGroups"] = json!(native_groups);
    if !native_groups {
        // As in the sample configuration: the catalogue does not know the template's disk.
        let disk = json!({"name": "e2-standard-2", "resources": {"ephemeral-storage": "94Gi"}});
        config["instanceTypes"] = json!([disk]);
        config["karpenter"] = json!({"enabled": true});
    }
    // Small enough for the check to try passing it.
    config["nodeGroups"][0]["maxSize"] = json!(5);
    // The check runs in real time.
    config["listInterval"] = json!("200ms");
    let file = cloud.folder.path().join("config.yaml");
    fs::write(&file, config.to_string())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let provider = Provider::both::<ManagedGroups, Instances>().no_cluster();
    let server = provider.serve(&file, listener, Security::insecure(), pending());
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = check(address) => checked?,
    };
    Ok(())
}
