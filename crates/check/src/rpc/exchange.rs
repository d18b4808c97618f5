//! One gRPC exchange, which tells the server's errors from a broken connection or a bad answer.

use std::error::Error;

use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use http_body_util::{BodyExt, Collected, LengthLimitError, Limited};
use scalewright_client::text::root_cause;
use tonic::{
    Code, Request, Status,
    body::Body,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    transport::Channel,
};
use tower::{ServiceExt, service_fn};

use super::Kind;

/// The flag and the length that precede a gRPC message.
const MESSAGE_PREFIX: usize = 5;

pub async fn exchange(
    channel: Channel,
    path: PathAndQuery,
    request: Request<Vec<u8>>,
    largest_answer: usize,
) -> Result<Bytes, Kind> {
    let transport = service_fn(move |request| receive(channel.clone(), request, largest_answer));
    let mut grpc = Grpc::new(transport).max_decoding_message_size(largest_answer);
    grpc.ready().await?;
    let status = match grpc.unary(request, path, Undecoded).await {
        Ok(response) => return Ok(response.into_inner()),
        Err(status) => status,
    };
    let (code, message) = (status.code(), status.message());
    let seen = status.source().and_then(|it| it.downcast_ref::<Kind>());
    Err(match (seen, code) {
        (Some(kind), _) => kind.clone(),
        (None, Code::Internal | Code::Unknown | Code::OutOfRange) => {
            Kind::Unreadable(format!("an answer that is not gRPC ({message})"))
        }
        // gRPC gives a code to some plain HTTP statuses, such as a proxy's 503.
        (None, _) => Kind::Refused(code, message.to_owned()),
    })
}

/// Takes in a whole response, and fails if the server's own status is an error. tonic reports its
/// complaints about a response as statuses too, so the two must be parted before it looks.
async fn receive(
    channel: Channel,
    request: http::Request<Body>,
    largest_answer: usize,
) -> Result<http::Response<Collected<Bytes>>, Kind> {
    let response = channel.oneshot(request).await;
    let (head, body) = response
        .map_err(|error| Kind::Disconnected(root_cause(&error)))?
        .into_parts();
    require_ok(&head.headers)?;
    let body = Limited::new(body, MESSAGE_PREFIX + largest_answer).boxed_unsync();
    let body = body.collect().await.map_err(|error| {
        if error.is::<LengthLimitError>() {
            Kind::Unreadable(format!("an answer above {} MiB", largest_answer >> 20))
        } else {
            Kind::Disconnected(root_cause(&*error))
        }
    })?;
    if let Some(trailers) = body.trailers() {
        require_ok(trailers)?;
    }
    Ok(http::Response::from_parts(head, body))
}

fn require_ok(headers: &http::HeaderMap) -> Result<(), Kind> {
    match Status::from_header_map(headers) {
        Some(status) if status.code() != Code::Ok => {
            Err(Kind::Refused(status.code(), status.message().to_owned()))
        }
        _ => Ok(()),
    }
}

/// Passes messages as bytes, so that garbage in an answer is not mistaken for an error status.
struct Undecoded;

impl Codec for Undecoded {
    type Encode = Vec<u8>;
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

impl Encoder for Undecoded {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, item: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&item);
        Ok(())
    }
}

impl Decoder for Undecoded {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
