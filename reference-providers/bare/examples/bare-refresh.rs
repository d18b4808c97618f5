//! The provider's own writes show at once. News from outside waits for Refresh.

use bare_provider::Provider;
use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use scalewright_proto::tonic::Request;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // With no lag the cloud lists a machine at once, so only the snapshot can hide it.
    let config = include_str!("../config.yaml").replace("listLag: 500ms", "listLag: 0s");
    let provider = Provider::from_yaml(&config)?;
    expect_target(&provider, "at the start", 0).await?;

    let increase = NodeGroupIncreaseSizeRequest {
        id: "web".into(),
        delta: 2,
        ..Default::default()
    };
    provider
        .node_group_increase_size(Request::new(increase))
        .await?;
    expect_target(&provider, "after IncreaseSize(2)", 2).await?;

    provider.cloud().create("web", "small", 1);
    expect_target(&provider, "after someone else adds a machine", 2).await?;

    provider
        .refresh(Request::new(RefreshRequest::default()))
        .await?;
    expect_target(&provider, "after Refresh", 3).await
}

async fn expect_target(provider: &Provider, when: &str, expected: i32) -> anyhow::Result<()> {
    let web = Request::new(NodeGroupTargetSizeRequest {
        id: "web".into(),
        ..Default::default()
    });
    let target = provider
        .node_group_target_size(web)
        .await?
        .into_inner()
        .target_size;
    println!("target {target} {when}");
    assert_eq!(target, expected);
    Ok(())
}
