//! Stands between the autoscaler and the provider or the expander, to see the calls.
//!
//! It forwards HTTP/2 requests and never re-encodes a message, so deadlines, metadata and fields
//! that this crate does not know all arrive as they were sent.

mod karpenter;
mod summary;

use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use scalewright_client::text::root_cause;
use scalewright_proto::externalgrpc::NodeGroupIncreaseSizeRequest;
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Certificate, Channel, Identity, Server, ServerTlsConfig};
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::state::Shared;
use crate::timeline::Call;
use crate::{MutualTls, pki};

pub struct PassThrough {
    pub address: SocketAddr,
    /// What a caller needs, unless there is no [`Guard`].
    pub tls: Option<MutualTls>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Guard {
    None,
    /// Cluster Autoscaler demands this of an expander.
    ServerTls,
    /// The provider demands this, and the pass-through must not be a way around it.
    MutualTls,
}

impl PassThrough {
    pub fn start(
        channel: Channel,
        guard: Guard,
        shared: Arc<Shared>,
        tasks: &mut JoinSet<()>,
    ) -> Result<Self> {
        let incoming = TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into())?.with_nodelay(Some(true));
        let address = incoming.local_addr()?;
        let tls = (guard != Guard::None)
            .then(pki::loopback_identity)
            .transpose()?;
        let mut server = Server::builder();
        if let Some(tls) = &tls {
            let mut config =
                ServerTlsConfig::new().identity(Identity::from_pem(&tls.certificate, &tls.key));
            if guard == Guard::MutualTls {
                config = config.client_ca_root(Certificate::from_pem(&tls.ca));
            }
            server = server.tls_config(config)?;
        }
        let for_calls = shared.clone();
        let service = tower::service_fn(move |request| {
            let (channel, shared) = (channel.clone(), for_calls.clone());
            async move {
                let response = forward(request, channel, &shared).await;
                Ok::<_, Infallible>(response.unwrap_or_else(Status::into_http))
            }
        });
        tasks.spawn(async move {
            if let Err(error) = server.serve_with_incoming(service, incoming).await {
                shared.state.lock().halted =
                    Some(format!("the lab's pass-through failed: {error}"));
            }
        });
        Ok(Self { address, tls })
    }
}

async fn forward(
    request: Request<Body>,
    channel: Channel,
    shared: &Shared,
) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let method = head
        .uri
        .path()
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned();
    let is_karpenter = karpenter::serves(head.uri.path());
    admit(&method, is_karpenter, &body, shared)?;
    let mut record = Record {
        shared,
        is_karpenter,
        start: Instant::now(),
        request: if is_karpenter {
            karpenter::request(&method, &body)
        } else {
            summary::request(&method, &body)
        },
        error: None,
        method,
        outcome: Status::deadline_exceeded("the caller gave up waiting"),
    };

    let request = Request::from_parts(head, Body::new(Full::new(body)));
    let (head, data, trailers) = exchange(channel, request)
        .await
        .inspect_err(|status| record.outcome = status.clone())?;
    record.outcome = match Status::from_header_map(trailers.as_ref().unwrap_or(&head.headers)) {
        Some(status) if status.code() == Code::Ok && is_karpenter => {
            record.error = karpenter::error(&data);
            Status::ok(karpenter::answer(&record.method, &data))
        }
        Some(status) if status.code() == Code::Ok => {
            Status::ok(summary::answer(&record.method, &data))
        }
        Some(status) => status,
        None => Status::unknown(format!("HTTP {} with no gRPC status", head.status)),
    };

    let data = (!data.is_empty()).then(|| Frame::data(data));
    let frames: Vec<_> = data
        .into_iter()
        .chain(trailers.map(Frame::trailers))
        .map(Ok::<_, Infallible>)
        .collect();
    // An error with no message must stay one HEADERS frame that ends the stream.
    let body = if frames.is_empty() {
        Body::empty()
    } else {
        Body::new(StreamBody::new(futures_util::stream::iter(frames)))
    };
    Ok(Response::from_parts(head, body))
}

/// Turns calls away once the lab has stopped, and notes what the rest of the lab waits for.
fn admit(method: &str, is_karpenter: bool, body: &[u8], shared: &Shared) -> Result<(), Status> {
    let mut state = shared.state.lock();
    if is_karpenter {
        karpenter::halt_on_strangers(method, body, &mut state);
    }
    if state.halted.is_some() {
        return Err(Status::unavailable("the lab has stopped"));
    }
    if is_karpenter {
        karpenter::learn(method, body, &mut state, &shared.recorder);
    }
    state.refreshed |= method == "Refresh";
    if matches!(method, "NodeGroupIncreaseSize" | "Create") {
        state.launched_at = Some(Instant::now());
    }
    if method == "NodeGroupIncreaseSize"
        && let Some(NodeGroupIncreaseSizeRequest { id, delta }) = summary::decode(body)
    {
        state.grown.entry(id).or_default().ask(delta);
    }
    Ok(())
}

async fn exchange(
    channel: Channel,
    request: Request<Body>,
) -> Result<(http::response::Parts, Bytes, Option<HeaderMap>), Status> {
    let response = channel.oneshot(request).await.map_err(|error| {
        let cause = root_cause(&error);
        match Status::from_error(error.into()).code() {
            // This is how tonic says that the request's own deadline has passed.
            Code::Cancelled => Status::deadline_exceeded(cause),
            _ => Status::unavailable(cause),
        }
    })?;
    let (head, body) = response.into_parts();
    let body = body.collect().await?;
    let trailers = body.trailers().cloned();
    Ok((head, body.to_bytes(), trailers))
}

/// Records its call when dropped, so that a call that was given up on is recorded too.
struct Record<'a> {
    shared: &'a Shared,
    is_karpenter: bool,
    start: Instant,
    method: String,
    request: String,
    outcome: Status,
    /// A failure inside a reply of Karpenter's protocol.
    error: Option<scalewright_proto::karpenter::Error>,
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        let answer = match &self.error {
            Some(error) => karpenter::cause(error),
            None => self.outcome.message().to_owned(),
        };
        let call = Call {
            method: self.method.clone(),
            request: self.request.clone(),
            code: format!("{:?}", self.outcome.code()),
            error: self
                .error
                .as_ref()
                .map(|error| format!("{:?}", error.kind())),
            answer,
            duration_ms: self
                .start
                .elapsed()
                .as_millis()
                .try_into()
                .unwrap_or(u64::MAX),
            repeat: false,
        };
        if self.is_karpenter {
            self.shared.recorder.record_lone_call(call);
        } else {
            self.shared.recorder.record_call(call);
        }
    }
}

#[cfg(test)]
mod tests;
