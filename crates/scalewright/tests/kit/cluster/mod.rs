//! A provider that is attached to a cluster, over an API server in memory.

mod accounts;
mod bounds;
mod first_account;
#[cfg(feature = "http")]
mod held_deletes;
mod joins;
mod karpenter;
mod lease;
mod ownership;
mod pods;
mod spared_members;

use scalewright::{
    Marks,
    proto::externalgrpc as pb,
    testing::{Autoscaler, Cluster},
};
use tonic::Status;

use crate::{
    clouds::{Farm, Pools},
    support::{CONFIG, running, wait},
};

const UID: &str = "uid-home";
const LEASE: &str = "scalewright-demo-cluster-autoscaler";

/// A provider that has waited out its start.
async fn farm_in(cluster: &Cluster, config: &str) -> Autoscaler<Farm> {
    let autoscaler = Autoscaler::machines_in(config, Some(cluster)).await;
    wait(35).await;
    autoscaler.unwrap()
}

async fn pools_in(cluster: &Cluster, config: &str) -> Autoscaler<Pools> {
    let autoscaler = Autoscaler::node_groups_in(config, Some(cluster)).await;
    wait(35).await;
    autoscaler.unwrap()
}

/// Grows `web`, and gives each machine a Node, from `node-0` on. Returns the provider IDs.
async fn joined<C>(autoscaler: &Autoscaler<C>, cluster: &Cluster, count: i32) -> Vec<String> {
    let ids = Vec::from_iter(running(autoscaler, count).await.into_iter().map(|it| it.id));
    for (number, id) in ids.iter().enumerate() {
        cluster.join(&format!("node-{number}"), id);
    }
    wait(1).await;
    ids
}

/// Deletes from `web`. With no `fake_reason` reason, it is a scale-down.
pub async fn delete_as<C>(
    autoscaler: &Autoscaler<C>,
    ids: &[&String],
    fake_reason: Option<&str>,
) -> Result<(), Status> {
    let reason = |it: &str| {
        (
            "k8s.io/cluster-autoscaler/fake-node-reason".into(),
            it.into(),
        )
    };
    let node = |id: &&String| pb::ExternalGrpcNode {
        provider_id: (*id).clone(),
        name: (*id).clone(),
        annotations: fake_reason.map(reason).into_iter().collect(),
        ..Default::default()
    };
    let request = pb::NodeGroupDeleteNodesRequest {
        id: "web".to_owned(),
        nodes: ids.iter().map(node).collect(),
    };
    let answer = autoscaler.grpc().node_group_delete_nodes(request).await;
    answer.map(drop)
}

async fn delete_unregistered<C>(autoscaler: &Autoscaler<C>, id: &String) -> Result<(), Status> {
    delete_as(autoscaler, &[id], Some("unregistered")).await
}

/// Asks about a Node that the autoscaler really has.
async fn ask_about<C>(autoscaler: &Autoscaler<C>, name: &str, id: &str) {
    let node = Some(pb::ExternalGrpcNode {
        provider_id: id.to_owned(),
        name: name.to_owned(),
        ..Default::default()
    });
    let request = pb::NodeGroupForNodeRequest { node };
    autoscaler
        .grpc()
        .node_group_for_node(request)
        .await
        .unwrap();
}

fn marks_with_uid(uid: &str) -> Marks {
    let marks = Farm::marks("demo", "cluster-autoscaler", "web");
    Marks::from_pairs(marks.pairs().chain([("scalewright-cluster-uid", uid)]))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Status>, because: &str) {
    let status = result.unwrap_err();
    assert!(status.message().contains(because), "{status}");
}
