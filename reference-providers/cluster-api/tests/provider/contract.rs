//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, fs, future::pending};

use cluster_api_provider::ClusterApi;
use scalewright::{Provider, Security};
use tokio::net::TcpListener;

use crate::fake_cloud::FakeCloud;

#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    let cloud = FakeCloud::start().await;
    let file = cloud.folder.path().join("config.yaml");
    fs::write(&file, cloud.config().to_string())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let provider = Provider::node_groups::<ClusterApi>().no_cluster();
    let server = provider.serve(&file, listener, Security::insecure(), pending());
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = scalewright_check::verify(address) => checked?,
    };
    assert_eq!(cloud.world().bystanders, [""; 0]);
    Ok(())
}
