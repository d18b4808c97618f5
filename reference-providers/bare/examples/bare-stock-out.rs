//! Asks for three GPU machines when the cloud has one, then takes back what never came.

use bare_provider::Provider;
use scalewright_proto::externalgrpc::{cloud_provider_server::CloudProvider, *};
use scalewright_proto::tonic::{Code, Request};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let provider = Provider::from_yaml(include_str!("../config.yaml"))?;
    let decrease = |delta| {
        let request = NodeGroupDecreaseTargetSizeRequest {
            id: "train".into(),
            delta,
            ..Default::default()
        };
        provider.node_group_decrease_target_size(Request::new(request))
    };

    let increase = NodeGroupIncreaseSizeRequest {
        id: "train".into(),
        delta: 3,
        ..Default::default()
    };
    provider
        .node_group_increase_size(Request::new(increase))
        .await?;
    println!("IncreaseSize(3): OK");
    assert_eq!(
        show_instances(&provider).await?,
        ["", "OutOfStock", "OutOfStock"]
    );

    let refusal = decrease(-3)
        .await
        .expect_err("one of the three is a machine");
    println!(
        "DecreaseTargetSize(-3): {:?}: {}",
        refusal.code(),
        refusal.message()
    );
    assert_eq!(refusal.code(), Code::FailedPrecondition);

    decrease(-2).await?;
    println!("DecreaseTargetSize(-2): OK");
    assert_eq!(show_instances(&provider).await?, [""]);
    Ok(())
}

/// Prints the group's instances, and returns their error codes.
async fn show_instances(provider: &Provider) -> anyhow::Result<Vec<String>> {
    let train = Request::new(NodeGroupNodesRequest {
        id: "train".into(),
        ..Default::default()
    });
    let mut codes = Vec::new();
    for instance in provider
        .node_group_nodes(train)
        .await?
        .into_inner()
        .instances
    {
        let status = instance.status.unwrap_or_default();
        let state = status.instance_state().as_str_name();
        match &status.error_info {
            Some(error) => println!("  {state}, {}: {}", error.error_code, error.error_message),
            None => println!("  {state}"),
        }
        codes.push(status.error_info.unwrap_or_default().error_code);
    }
    Ok(codes)
}
