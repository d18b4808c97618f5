//! Serves a provider for the checker, which knows the rules of `scalewright check --mutate --strict`.

use std::{error::Error, fs, future::pending, net::SocketAddr};

use scalewright::{Provider, Security};
use scalewright_check::Report;
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub async fn serve_and(
    provider: Provider,
    mut config: Value,
    check: impl AsyncFnOnce(SocketAddr) -> Result<Report, scalewright_check::Error>,
) -> Result<(), Box<dyn Error>> {
    // Small enough for the check to try passing it.
    config["nodeGroups"][0]["maxSize"] = json!(5);
    // The check runs in real time.
    config["listInterval"] = json!("200ms");
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, config.to_string())?;

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let provider = provider.no_cluster();
    let server = provider.serve(&file, listener, Security::insecure(), pending());
    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = check(address) => checked?,
    };
    Ok(())
}
