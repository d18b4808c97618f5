//! For Karpenter too, the lab starts only on a provider that nobody else seems to use.

use prost::Message;
use scalewright_lab::NodeClass;
use scalewright_proto::karpenter::error::Kind;
use scalewright_proto::karpenter::*;
use tonic::Status;

use crate::refusal::{Answer, Script, one_machine, scripted};
use crate::{assert_fails, message};

async fn check(script: Script) -> anyhow::Result<()> {
    let class = NodeClass::default().with_secret("token", "hunter2")?;
    let (provider, _) = scripted(script).await;
    provider.for_karpenter(class).ensure_empty().await
}

/// Any call's reply, since all have the error in the same field.
fn failure(kind: Kind) -> Answer {
    let error = Error {
        kind: kind.into(),
        reason: "Refused".to_owned(),
        message: "hunter2 will not do".to_owned(),
    };
    let reply = ListResponse {
        error: Some(error),
        ..Default::default()
    };
    Ok(reply.encode_to_vec())
}

#[tokio::test]
async fn a_provider_need_not_serve_cluster_autoscaler() {
    check(|_, _| None).await.unwrap();
    check(|_, _| Some(Ok(Vec::new()))).await.unwrap();
    check(|method, _| (method == "NodeGroups").then(|| Err(Status::unimplemented(""))))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_provider_that_is_not_ready_to_list_is_waited_for() {
    let is_slow: Script = |method, calls| {
        let is_first = method == "List" && !calls.iter().any(|call| call == "List");
        is_first.then(|| failure(Kind::Unspecified))
    };
    check(is_slow).await.unwrap();
}

#[tokio::test]
async fn a_provider_whose_groups_have_machines_is_refused() {
    let refused = check(|method, _| (method == "NodeGroupNodes").then(|| one_machine("cloud://7")));
    assert_fails(refused.await, "a real cluster may be using it");
}

#[tokio::test]
async fn a_provider_that_lists_another_clusters_machine_is_refused() {
    let ignores_the_cluster: Script = |method, _| {
        let machine = Machine {
            provider_id: "cloud://7".to_owned(),
            ..Default::default()
        };
        let reply = ListResponse {
            machines: vec![machine],
            ..Default::default()
        };
        (method == "List").then(|| Ok(reply.encode_to_vec()))
    };
    assert_fails(
        check(ignores_the_cluster).await,
        "does not exist yet: cloud://7",
    );
}

#[tokio::test]
async fn no_failed_call_counts_as_empty() {
    let scripts: [Script; 4] = [
        |method, _| (method == "NodeGroups").then(|| Err(Status::internal("broken"))),
        |method, _| (method == "NodeGroupNodes").then(|| Err(Status::unimplemented("broken"))),
        |method, _| (method == "List").then(|| Err(Status::not_found("hunter2"))),
        |method, _| (method == "List").then(|| failure(Kind::NotFound)),
    ];
    for script in scripts {
        let message = message(check(script).await);
        assert!(
            message.starts_with("cannot tell whether") && !message.contains("hunter2"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_missing_service_and_a_wrong_class_are_named() {
    let refused = check(|_, _| Some(Err(Status::unimplemented(""))));
    assert_fails(refused.await, "does not serve Karpenter");
    let refused =
        check(|method, _| (method == "ValidateClass").then(|| failure(Kind::ClassNotReady)));
    assert_fails(
        refused.await,
        "parameters or Secret: ValidateClass failed: Refused: [hidden] will not do",
    );
}
