//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, fs, future::pending, net::SocketAddr};

use digitalocean_provider::DigitalOcean;
use scalewright::{Provider, Security};
use scalewright_check::{KarpenterCheck, Report, Target};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

use crate::fake_cloud::FakeCloud;

#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    serve_and(scalewright_check::verify).await
}

#[tokio::test]
async fn it_keeps_karpenters_contract() -> Result<(), Box<dyn Error>> {
    serve_and(async |address| {
        KarpenterCheck::new(Target::new(address).deadline(KarpenterCheck::USUAL_DEADLINE))
            .parameters("{image: '42', sshKeys: ['7']}".parse()?)
            .changed_parameters("{image: '43', sshKeys: ['7']}".parse()?)
            .credential("token", "fake-token")
            .verify()
            .await
    })
    .await
}

async fn serve_and(
    check: impl AsyncFnOnce(SocketAddr) -> Result<Report, scalewright_check::Error>,
) -> Result<(), Box<dyn Error>> {
    let fake = FakeCloud::start().await;
    let mut config: Value = serde_json::from_str(&fake.config)?;
    config["karpenter"] = json!({"enabled": true});
    // The check runs in real time.
    config["listInterval"] = json!("200ms");
    config["listLag"] = json!("200ms");
    // On a slow machine, lists this frequent would use up the minute's allowance.
    config["provider"]["requestsPerMinute"] = json!(4000);
    let file = NamedTempFile::new()?;
    fs::write(&file, config.to_string())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let provider = Provider::machines::<DigitalOcean>().no_cluster();
    let server = provider.serve(&file, listener, Security::insecure(), pending());
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = check(address) => checked?,
    };
    Ok(())
}
