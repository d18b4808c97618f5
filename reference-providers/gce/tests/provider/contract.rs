//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, fs, future::pending};

use gce_provider::{Instances, ManagedGroups};
use scalewright::{Provider, Security};
use serde_json::json;
use tokio::net::TcpListener;

use crate::fake_cloud::FakeCloud;

#[tokio::test]
async fn managed_groups_keep_the_contract() -> Result<(), Box<dyn Error>> {
    verify(true).await
}

#[tokio::test]
async fn single_instances_keep_the_contract() -> Result<(), Box<dyn Error>> {
    verify(false).await
}

async fn verify(native_groups: bool) -> Result<(), Box<dyn Error>> {
    let cloud = FakeCloud::start().await;
    let mut config = cloud.config(native_groups);
    config["nativeGroups"] = json!(native_groups);
    if !native_groups {
        // As in the sample configuration: the catalogue does not know the template's disk.
        let disk = json!({"name": "e2-standard-2", "resources": {"ephemeral-storage": "94Gi"}});
        config["instanceTypes"] = json!([disk]);
    }
    // Small enough for the check to try passing it.
    config["nodeGroups"][0]["maxSize"] = json!(5);
    // The check runs in real time.
    config["listInterval"] = json!("200ms");
    let file = cloud.folder.path().join("config.yaml");
    fs::write(&file, config.to_string())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let provider = Provider::both::<ManagedGroups, Instances>();
    let server = provider.serve(&file, listener, Security::insecure(), pending());
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = scalewright_check::verify(address) => checked?,
    };
    Ok(())
}
