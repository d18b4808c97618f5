use parking_lot::Mutex;
use scalewright_proto::externalgrpc::RefreshRequest;
use scalewright_proto::externalgrpc::cloud_provider_client::CloudProviderClient;

use scalewright_proto::karpenter::provider_client::ProviderClient;
use scalewright_proto::karpenter::{Claim, DeleteRequest, ListRequest, ValidateClassRequest};
use tokio::net::TcpListener;

use super::*;
use crate::timeline::{Event, Recorder};
use crate::{NodeClass, Provider};

/// Group "web", then field 99, which no release has.
const REQUEST: &[u8] = b"\0\0\0\0\x08\x0a\x03web\x98\x06\x01";
/// Size 7, then the same unknown field.
const ANSWER: &[u8] = b"\0\0\0\0\x05\x08\x07\x98\x06\x01";
/// CLASS_NOT_READY, with the reason "No" and the message "hunter2?".
const REFUSAL: &[u8] = b"\0\0\0\0\x12\x0a\x10\x08\x03\x12\x02No\x1a\x08hunter2?";

struct Bench {
    shared: Arc<Shared>,
    channel: Channel,
    received: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    _tasks: JoinSet<()>,
}

/// A pass-through before a server that fails Refresh, List and ValidateClass, never ends Cleanup,
/// and answers the rest.
async fn bench() -> Bench {
    let received = Arc::new(Mutex::new(Vec::new()));
    let log = received.clone();
    let service = tower::service_fn(move |request: Request<Body>| {
        let log = log.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            log.lock().push((head.headers, body));
            if head.uri.path().ends_with("/Refresh") {
                return Ok(Status::resource_exhausted("slow down").into_http());
            }
            if head.uri.path().ends_with("/List") {
                return Ok(Status::internal("hunter2 is refused").into_http());
            }
            let answer = if head.uri.path().ends_with("/ValidateClass") {
                REFUSAL
            } else {
                ANSWER
            };
            if head.uri.path().ends_with("/Cleanup") {
                std::future::pending::<()>().await;
            }
            let mut trailers = HeaderMap::new();
            trailers.insert("grpc-status", 0.into());
            let body = Full::new(Bytes::from(answer)).with_trailers(async { Some(Ok(trailers)) });
            Ok::<_, Status>(Response::new(Body::new(body)))
        }
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let provider = Provider::new(&listener.local_addr().unwrap().to_string(), None).unwrap();
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::from(listener)));

    let shared = Arc::new(Shared {
        recorder: Recorder::new(|_| {}),
        state: Mutex::default(),
    });
    let mut tasks = JoinSet::new();
    let pass_through =
        PassThrough::start(provider.channel, Guard::None, shared.clone(), &mut tasks).unwrap();
    let channel = Provider::new(&pass_through.address.to_string(), None)
        .unwrap()
        .channel;
    Bench {
        shared,
        channel,
        received,
        _tasks: tasks,
    }
}

impl Bench {
    fn send(&self, method: &str) -> impl Future<Output = Response<Body>> + use<> {
        let request =
            Request::post(format!("/any.Service/{method}")).header("grpc-timeout", "59876543u");
        let response = self.channel.clone().oneshot(
            request
                .body(Body::new(Full::new(Bytes::from(REQUEST))))
                .unwrap(),
        );
        async { response.await.unwrap() }
    }

    fn calls(&self) -> Vec<String> {
        let call = |entry: crate::timeline::Entry| match entry.event {
            Event::Call(call) => call.to_string(),
            other => panic!("{other:?}"),
        };
        self.shared
            .recorder
            .timeline()
            .entries
            .into_iter()
            .map(call)
            .collect()
    }
}

async fn until(condition: impl Fn() -> bool) {
    let holds = async {
        while !condition() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(50), holds)
        .await
        .unwrap();
}

#[tokio::test]
async fn bytes_and_the_deadline_arrive_unchanged() {
    let bench = bench().await;
    let answer = bench
        .send("NodeGroupTargetSize")
        .await
        .into_body()
        .collect()
        .await
        .unwrap();
    assert_eq!(answer.trailers().unwrap()["grpc-status"], "0");
    assert_eq!(answer.to_bytes(), ANSWER);
    let (headers, body) = bench.received.lock().remove(0);
    assert_eq!(headers["grpc-timeout"], "59876543u");
    assert_eq!(body, REQUEST);
    assert_eq!(bench.calls(), ["NodeGroupTargetSize(web) -> 7"]);
}

#[tokio::test]
async fn an_error_keeps_its_code_and_message() {
    let bench = bench().await;
    let status = CloudProviderClient::new(bench.channel.clone())
        .refresh(RefreshRequest {})
        .await
        .unwrap_err();
    assert_eq!(
        (status.code(), status.message()),
        (Code::ResourceExhausted, "slow down")
    );
    assert_eq!(bench.calls(), ["Refresh() -> ResourceExhausted: slow down"]);
}

#[tokio::test]
async fn a_credential_is_passed_on_and_never_recorded_even_when_quoted() {
    let bench = bench().await;
    let class = NodeClass::default()
        .with_secret("token", "hunter2\n")
        .unwrap();
    let class = Some(class.message("uid".to_owned()));
    let mut client = ProviderClient::new(bench.channel.clone());
    let request = ValidateClassRequest {
        class: class.clone(),
    };
    let reply = client.validate_class(request).await.unwrap().into_inner();
    assert_eq!(reply.error.unwrap().message, "hunter2?");
    let request = ListRequest {
        class,
        ..Default::default()
    };
    client.list(request).await.unwrap_err();

    let (_, sent) = bench.received.lock().remove(0);
    assert!(String::from_utf8_lossy(&sent).contains("hunter2\n"));
    let expected = [
        "ValidateClass(lab) -> ClassNotReady: No: [hidden]?",
        "List(lab) -> Internal: [hidden] is refused",
    ];
    assert_eq!(bench.calls(), expected);
}

#[tokio::test]
async fn a_call_that_the_caller_gives_up_on_is_recorded() {
    let bench = bench().await;
    let call = tokio::spawn(bench.send("Cleanup"));
    until(|| !bench.received.lock().is_empty()).await;
    call.abort();
    until(|| !bench.calls().is_empty()).await;
    assert_eq!(
        bench.calls(),
        ["Cleanup() -> DeadlineExceeded: the caller gave up waiting"]
    );
}

#[tokio::test]
async fn a_delete_of_a_machine_that_the_lab_did_not_launch_stops_it() {
    let bench = bench().await;
    bench.shared.state.lock().karpenter.launch(Claim {
        uid: "ours".to_owned(),
        ..Default::default()
    });
    for claim in ["ours", "theirs"] {
        let request = DeleteRequest {
            provider_id: format!("cloud://{claim}"),
            claim_uid: claim.to_owned(),
            class: None,
        };
        let mut client = ProviderClient::new(bench.channel.clone());
        client.delete(request).await.ok();
        assert_eq!(bench.received.lock().len(), 1);
    }
    let halted = bench.shared.state.lock().halted.clone().unwrap();
    assert!(halted.contains("cloud://theirs"), "{halted}");
}

#[tokio::test]
async fn nothing_passes_once_the_lab_has_stopped() {
    let bench = bench().await;
    bench.shared.state.lock().halted = Some("a reason".to_owned());
    assert_eq!(
        bench.send("NodeGroupDeleteNodes").await.headers()["grpc-status"],
        "14"
    );
    assert!(bench.received.lock().is_empty());
}
