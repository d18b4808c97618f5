//! A proxy before the provider that fails on demand, and keeps its address when the provider restarts.

use std::convert::Infallible;
use std::sync::Arc;

use http::{Request, Response};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use prost::Message;
use scalewright_proto::karpenter::{CreateResponse, Machine};
use tonic::Status;
use tonic::body::Body;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Server};
use tower::ServiceExt;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// The provider does the work, and the caller is told that it is unavailable.
    LoseCreateReplies,
    /// No call is answered.
    Hang,
    /// As a proxy with no route would.
    SayNotFound,
}

#[derive(Default)]
struct State {
    provider: Option<Channel>,
    fault: Fault,
    lost: Vec<Machine>,
    deletes: usize,
}

pub struct FaultyProxy {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl FaultyProxy {
    pub fn to(provider: &str) -> Self {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let proxy = Self {
            address: incoming.local_addr().unwrap().to_string(),
            state: Arc::default(),
        };
        proxy.connect(provider);
        let state = proxy.state.clone();
        let service = tower::service_fn(move |request| {
            let state = state.clone();
            async move {
                let response = carry(request, &state).await;
                Ok::<_, Infallible>(response.unwrap_or_else(Status::into_http))
            }
        });
        let incoming = incoming.with_nodelay(Some(true));
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        proxy
    }

    pub fn connect(&self, provider: &str) {
        let endpoint = Channel::from_shared(format!("http://{provider}")).unwrap();
        self.state.lock().provider = Some(endpoint.connect_lazy());
    }

    /// For a provider that has stopped, whose port another test may be given next.
    pub fn disconnect(&self) {
        self.state.lock().provider = None;
    }

    pub fn set(&self, fault: Fault) {
        self.state.lock().fault = fault;
    }

    /// The machine in each lost reply that had one.
    pub fn lost(&self) -> Vec<Machine> {
        self.state.lock().lost.clone()
    }

    /// How many Delete calls have begun.
    pub fn deletes(&self) -> usize {
        self.state.lock().deletes
    }
}

async fn carry(request: Request<Body>, state: &Mutex<State>) -> Result<Response<Body>, Status> {
    let is_create = request.uri().path().ends_with("/Create");
    let (fault, provider) = {
        let mut state = state.lock();
        state.deletes += usize::from(request.uri().path().ends_with("/Delete"));
        (state.fault, state.provider.clone())
    };
    match fault {
        Fault::Hang => std::future::pending().await,
        Fault::SayNotFound => return Err(Status::not_found("no such route")),
        Fault::None | Fault::LoseCreateReplies => {}
    }
    let provider = provider.ok_or_else(|| Status::unavailable("connection refused"))?;
    let response = provider.oneshot(request).await;
    let response = response.map_err(|error| Status::unavailable(error.to_string()))?;
    if fault == Fault::LoseCreateReplies && is_create {
        let framed = response.into_body().collect().await?.to_bytes();
        let reply = CreateResponse::decode(framed.get(5..).unwrap_or_default()).unwrap();
        state.lock().lost.extend(reply.machine);
        return Err(Status::unavailable("the reply was lost"));
    }
    Ok(response)
}
