//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, future::pending};

use in_memory_provider::InMemory;
use scalewright::{Provider, Security};
use tokio::net::TcpListener;

// ANCHOR: contract-test
#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    // This test creates machines. Never give it the configuration of a real cloud.
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/config.yaml");
    let provider = Provider::machines::<InMemory>();
    let server = provider.serve(config, listener, Security::insecure(), pending());

    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = scalewright_check::verify(address) => checked?,
    };
    Ok(())
}
// ANCHOR_END: contract-test
