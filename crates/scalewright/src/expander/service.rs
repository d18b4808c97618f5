//! The one call. It is served by hand, since a generated server would decode a request before
//! anything could count its parts.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use prost::{
    Message,
    bytes::{Buf, Bytes},
};
use scalewright_proto::expander::{
    BestOptionsResponse, ExpansionOption, expander_server::SERVICE_NAME,
};
use tokio::{sync::watch, task::spawn_blocking};
use tonic::{
    Request, Response, Status,
    body::Body,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    codegen::{self, BoxFuture, http},
    server::{Grpc, NamedService, UnaryService},
};

use super::{Expander, MAX_REQUEST_BYTES, answer, report};
use crate::{Error, ErrorKind};

const PATH: &str = "/grpcplugin.Expander/BestOptions";

pub(super) struct Service<E>(pub watch::Receiver<Arc<E>>);

impl<E> Clone for Service<E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<E> NamedService for Service<E> {
    const NAME: &'static str = SERVICE_NAME;
}

impl<E: Expander> codegen::Service<http::Request<Body>> for Service<E> {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let best_options = BestOptions(self.0.borrow().clone());
        Box::pin(async move {
            if request.uri().path() != PATH {
                return Ok(Status::unimplemented("an expander has only BestOptions").into_http());
            }
            let mut grpc = Grpc::new(Undecoded).max_decoding_message_size(MAX_REQUEST_BYTES);
            Ok(grpc.unary(best_options, request).await)
        })
    }
}

struct BestOptions<E>(Arc<E>);

impl<E: Expander> UnaryService<Bytes> for BestOptions<E> {
    type Response = BestOptionsResponse;
    type Future = BoxFuture<Response<BestOptionsResponse>, Status>;

    fn call(&mut self, request: Request<Bytes>) -> Self::Future {
        let policy = self.0.clone();
        Box::pin(async move {
            let answered = spawn_blocking(move || answer(&*policy, request.into_inner())).await;
            // A panic's message may quote a pod, so it does not go to the caller.
            let panicked = |_| Err(Error::new(ErrorKind::Other, "the policy panicked"));
            let answer = answered.unwrap_or_else(panicked);
            let answer = answer.inspect(report::answer).inspect_err(report::failure);

            // The autoscaler reads only the IDs, and up to 1.26 takes at most 4 MiB.
            let groups = answer.map_err(Error::into_status)?.groups;
            let options = groups.into_iter().map(|node_group_id| ExpansionOption {
                node_group_id,
                ..Default::default()
            });
            let options = options.collect();
            Ok(Response::new(BestOptionsResponse { options }))
        })
    }
}

/// Hands over the buffer in which a request arrived.
struct Undecoded;

impl Codec for Undecoded {
    type Encode = BestOptionsResponse;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}

impl Encoder for Undecoded {
    type Item = BestOptionsResponse;
    type Error = Status;

    fn encode(&mut self, item: Self::Item, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        item.encode(buffer)
            .map_err(|error| Status::internal(error.to_string()))
    }
}
