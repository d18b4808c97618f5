//! The lab starts only when it has seen for itself that the provider is empty.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use prost::Message;
use scalewright_lab::Provider;
use scalewright_proto::externalgrpc::*;
use tokio::net::TcpListener;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::{assert_fails, message};

pub type Answer = Result<Vec<u8>, Status>;
pub type Script = fn(&str, &[String]) -> Option<Answer>;

/// A provider with one empty group, except where `script` answers. It is told the calls so far.
pub async fn scripted(script: Script) -> (Provider, Arc<Mutex<Vec<String>>>) {
    let calls = Arc::new(Mutex::new(Vec::<String>::new()));
    let log = calls.clone();
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let method = request.uri().path().rsplit('/').next().unwrap();
        let answer = script(method, &log.lock()).unwrap_or_else(|| Ok(empty_answer(method)));
        log.lock().push(method.to_owned());
        async move {
            request.into_body().collect().await?;
            Ok::<_, Status>(answer.map_or_else(Status::into_http, response))
        }
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let provider = Provider::new(&listener.local_addr().unwrap().to_string(), None).unwrap();
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));
    (provider, calls)
}

fn empty_answer(method: &str) -> Vec<u8> {
    let web = NodeGroup {
        id: "web".into(),
        max_size: 3,
        ..Default::default()
    };
    match method {
        "NodeGroups" => NodeGroupsResponse {
            node_groups: vec![web],
        }
        .encode_to_vec(),
        _ => Vec::new(),
    }
}

fn response(message: Vec<u8>) -> http::Response<Body> {
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let mut trailers = http::HeaderMap::new();
    trailers.insert("grpc-status", 0.into());
    http::Response::new(Body::new(
        Full::new(Bytes::from(framed)).with_trailers(async { Some(Ok(trailers)) }),
    ))
}

pub fn one_machine(id: &str) -> Answer {
    Ok(NodeGroupNodesResponse {
        instances: vec![Instance {
            id: id.into(),
            status: None,
        }],
    }
    .encode_to_vec())
}

#[tokio::test]
async fn an_empty_provider_is_accepted_once_it_is_ready() {
    // So many tries outlast the wait for a provider that does not listen at all.
    let (provider, _) =
        scripted(|_, calls| (calls.len() < 20).then(|| Err(Status::unavailable("starting")))).await;
    provider.ensure_empty().await.unwrap();
}

#[tokio::test]
async fn a_provider_with_a_machine_is_refused_after_reads_alone() {
    let (provider, calls) =
        scripted(|method, _| (method == "NodeGroupNodes").then(|| one_machine("cloud://7"))).await;
    assert_fails(
        provider.ensure_empty().await,
        "group web has target 0 and 1 instance: cloud://7",
    );
    assert_eq!(
        *calls.lock(),
        ["NodeGroups", "NodeGroupTargetSize", "NodeGroupNodes"]
    );
}

#[tokio::test]
async fn a_target_with_no_machine_yet_is_refused() {
    let (provider, _) = scripted(|method, _| {
        (method == "NodeGroupTargetSize")
            .then(|| Ok(NodeGroupTargetSizeResponse { target_size: 2 }.encode_to_vec()))
    })
    .await;
    assert_fails(
        provider.ensure_empty().await,
        "group web has target 2 and 0 instances",
    );
}

#[tokio::test]
async fn a_machine_that_shows_only_after_refresh_is_refused() {
    let (provider, _) = scripted(|method, calls| {
        (method == "NodeGroupNodes" && calls.iter().any(|call| call == "Refresh"))
            .then(|| one_machine("cloud://7"))
    })
    .await;
    assert_fails(provider.ensure_empty().await, "already has instances");
    assert_fails(
        provider.ensure_empty().await,
        "delete the machines in the cloud",
    );
}

#[tokio::test]
async fn no_failed_call_counts_as_empty() {
    let scripts: [Script; 5] = [
        |method, _| (method == "NodeGroups").then(|| Err(Status::internal("broken"))),
        |method, _| (method == "NodeGroupTargetSize").then(|| Err(Status::internal("broken"))),
        |method, _| (method == "NodeGroupNodes").then(|| Err(Status::unimplemented("broken"))),
        |method, _| (method == "Refresh").then(|| Err(Status::internal("broken"))),
        |_, _| Some(Err(Status::unavailable("broken"))),
    ];
    for script in scripts {
        let message = message(scripted(script).await.0.ensure_empty().await);
        assert!(
            message.starts_with("cannot tell whether") && message.ends_with("broken"),
            "{message}"
        );
    }
}

#[tokio::test]
async fn a_provider_with_no_groups_is_refused() {
    let (provider, _) = scripted(|_, _| Some(Ok(Vec::new()))).await;
    assert_fails(provider.ensure_empty().await, "lists no node groups");
}

#[tokio::test]
async fn the_providers_text_cannot_drive_the_terminal() {
    let (listing, _) =
        scripted(|method, _| (method == "NodeGroupNodes").then(|| one_machine("a\x1b[2Jb"))).await;
    assert_fails(listing.ensure_empty().await, r"a\u{1b}[2Jb");
    let (failing, _) = scripted(|_, _| Some(Err(Status::internal("a\x1b[2Jb")))).await;
    assert_fails(failing.ensure_empty().await, r"a\u{1b}[2Jb");
}
