//! The provider against every rule that `scalewright check --mutate --strict` knows.

use std::{error::Error, fs, future::pending};

use in_memory_provider::InMemory;
use scalewright::{Provider, Security};
use scalewright_check::{KarpenterCheck, Status, Target};
use tokio::net::TcpListener;

// ANCHOR: contract-test
#[tokio::test]
async fn it_keeps_the_contract() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    // This test creates machines. Never give it the configuration of a real cloud.
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/config.yaml");
    let provider = Provider::machines::<InMemory>().no_cluster();
    let server = provider.serve(config, listener, Security::insecure(), pending());

    tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = scalewright_check::verify(address) => checked?,
    };
    Ok(())
}
// ANCHOR_END: contract-test

#[tokio::test]
async fn it_keeps_karpenters_contract() -> Result<(), Box<dyn Error>> {
    // This test creates machines too. It runs in real time, and needs a zone that is sold out.
    let changes = "listLag: 200ms\nprovider:\n  soldOut: [zone-b]";
    let text = include_str!("../config.karpenter.yaml").replace("provider:", changes);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let config = format!("{}/{}.yaml", env!("CARGO_TARGET_TMPDIR"), address.port());
    fs::write(&config, text)?;
    let provider = Provider::machines::<InMemory>().no_cluster();
    let server = provider.serve(&config, listener, Security::insecure(), pending());

    let target = Target::new(address).deadline(KarpenterCheck::USUAL_DEADLINE);
    let check = KarpenterCheck::new(target).sold_out("zone-b");
    let report = tokio::select! {
        ended = server => panic!("the provider stopped: {ended:?}"),
        checked = check.verify() => checked?,
    };
    let stock_out = report.outcome("KARP-CREATE-8").map(|rule| rule.status);
    assert_eq!(stock_out, Some(Status::Passed), "{report}");
    fs::remove_file(&config)?;
    Ok(())
}
