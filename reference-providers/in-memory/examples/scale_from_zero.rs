//! An empty group describes the Node that its first machine would become.

#![allow(clippy::needless_update, reason = "messages gain fields")]

use in_memory_provider::{InMemory, SAMPLE_CONFIG};
use scalewright::{proto::externalgrpc::NodeGroupTemplateNodeInfoRequest, testing::Autoscaler};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let autoscaler = Autoscaler::<InMemory>::machines(SAMPLE_CONFIG).await?;
    assert!(autoscaler.instances("train").await?.is_empty());

    // This decodes the new field. The old one must hold the same Node.
    let node = autoscaler.template("train").await?;
    let request = NodeGroupTemplateNodeInfoRequest {
        id: "train".into(),
        ..Default::default()
    };
    let answer = autoscaler
        .grpc()
        .node_group_template_node_info(request)
        .await?;
    assert_eq!(answer.into_inner().node_info.as_ref(), Some(&node));

    let labels = node.metadata.ok_or("no metadata")?.labels;
    for (key, value) in &labels {
        println!("label {key}={value}");
    }
    assert_eq!(labels["kubernetes.io/os"], "linux");
    assert_eq!(labels["topology.kubernetes.io/zone"], "zone-a");

    let taint = &node.spec.ok_or("no spec")?.taints[0];
    println!("taint {}={}:{}", taint.key, taint.value, taint.effect);
    assert_eq!(taint.key, "nvidia.com/gpu");

    let allocatable = node.status.ok_or("no status")?.allocatable;
    for (name, amount) in &allocatable {
        println!("allocatable {name}={}", amount.string);
    }
    assert_eq!(allocatable["nvidia.com/gpu"].string, "1");
    Ok(())
}
