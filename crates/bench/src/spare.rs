//! Growing and emptying the spare group.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use scalewright_proto::externalgrpc::{self as pb, instance_status::InstanceState};
use tokio::time::{sleep, timeout};

use crate::{
    cluster::{SPARE, node},
    replay::{Client, request},
    server::{Server, wait_for},
};

const PATIENCE: Duration = Duration::from_secs(60);

pub async fn increase(server: &Server, count: usize) -> Result<()> {
    let (id, delta) = (SPARE.to_owned(), count.try_into()?);
    let message = request(pb::NodeGroupIncreaseSizeRequest { id, delta });
    let answer = server
        .client
        .clone()
        .node_group_increase_size(message)
        .await;
    answer.map(drop).context("NodeGroupIncreaseSize")
}

pub async fn delete(mut client: Client, nodes: Vec<pb::ExternalGrpcNode>) -> Result<()> {
    let id = SPARE.to_owned();
    let message = request(pb::NodeGroupDeleteNodesRequest { id, nodes });
    let answer = client.node_group_delete_nodes(message).await;
    answer.map(drop).context("NodeGroupDeleteNodes")
}

pub async fn wait_for_machines(server: &Server, count: usize) -> Result<()> {
    let what = format!("the cloud to have {count} machines");
    wait_for(&what, || server.cloud.machines() == count).await
}

/// The group's nodes, once nothing in it is being made or deleted. There must be `count`.
pub async fn settled(server: &Server, count: usize) -> Result<Vec<pb::ExternalGrpcNode>> {
    let is_running = |instance: &pb::Instance| {
        let state = instance.status.as_ref().map(|it| it.instance_state());
        state == Some(InstanceState::InstanceRunning)
    };
    let settle = async {
        loop {
            server.refresh().await?;
            let id = SPARE.to_owned();
            let message = request(pb::NodeGroupNodesRequest { id });
            let listed = server.client.clone().node_group_nodes(message).await;
            let listed = listed.context("NodeGroupNodes")?.into_inner().instances;
            if listed.iter().all(is_running) {
                return anyhow::Ok(listed);
            }
            sleep(Duration::from_millis(20)).await;
        }
    };
    let listed = timeout(PATIENCE, settle).await;
    let listed = listed.context("the spare group did not settle")??;
    ensure!(
        listed.len() == count,
        "wrong answer: the spare group lists {} machines, not {count}",
        listed.len()
    );
    Ok(listed.iter().map(|it| node(&it.id, "spare")).collect())
}
