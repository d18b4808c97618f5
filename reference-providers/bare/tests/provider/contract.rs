//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, future::pending};

use bare_provider::{Provider, serve};
use tokio::net::TcpListener;

#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    let provider = Provider::from_yaml(include_str!("../../config.yaml"))?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    tokio::spawn(serve(provider, listener, None, pending()));

    scalewright_check::verify(address).await?;
    Ok(())
}
