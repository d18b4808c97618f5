//! The expander against every rule that `scalewright check --expander --strict` knows.

use std::{error::Error, fs, future::pending};

use expander_provider::Cheapest;
use scalewright::expander;
use tokio::net::TcpListener;

#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (cert, key) = (folder.path().join("crt"), folder.path().join("key"));
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(&cert, made.cert.pem())?;
    fs::write(&key, made.signing_key.serialize_pem())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?.to_string();
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/config.yaml");
    let server = expander::serve::<Cheapest>(config, listener, &cert, &key, pending());

    tokio::select! {
        ended = server => panic!("the expander stopped: {ended:?}"),
        checked = scalewright_check::verify_expander(&address, &cert) => checked?,
    };
    Ok(())
}
