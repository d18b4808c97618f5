//! Refuses requests that would take too much memory, before they are decoded.
//!
//! A limit on bytes alone is not enough. Two bytes make an empty node, which takes about 150 once
//! decoded, so 32 MiB of them would take gigabytes.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use http_body::Frame;
use prost::bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Status, body::Body};

use super::fields::FieldCounter;

/// A flag for compression, then the message's length.
const HEADER: usize = 5;
/// Messages up to here are bounded well enough by the number of calls.
const SMALL: usize = 4 << 10;

/// How large one request may be. All that are arriving at one time may have twice the bytes.
#[derive(Clone, Copy)]
pub(crate) struct RequestLimits {
    pub bytes: usize,
    /// Strings, messages and map entries.
    pub fields: usize,
    /// How deep the service decodes. What lies deeper stays bytes, and costs nothing more.
    pub depth: usize,
}

impl Default for RequestLimits {
    /// Room for one delete of 3,000 Nodes with 50 labels and annotations each.
    fn default() -> Self {
        Self {
            bytes: 32 << 20,
            fields: 500_000,
            // The decoder gives up here.
            depth: 100,
        }
    }
}

impl RequestLimits {
    /// Judges a whole message as the server would while it arrives.
    pub fn check(self, message: &[u8]) -> Result<(), Status> {
        let length = u32::try_from(message.len()).unwrap_or(u32::MAX);
        let mut body = Arc::new(RequestGuard::new(self)).watch(Body::empty());
        let parts = [&[0][..], &length.to_be_bytes(), message];
        parts.into_iter().try_for_each(|part| body.inspect(part))
    }
}

pub(super) struct RequestGuard {
    limits: RequestLimits,
    room: Arc<Semaphore>,
}

impl RequestGuard {
    pub fn new(limits: RequestLimits) -> Self {
        let room = Arc::new(Semaphore::new(2 * limits.bytes));
        Self { limits, room }
    }

    pub fn watch(self: &Arc<Self>, body: Body) -> GuardedBody {
        GuardedBody {
            body,
            guard: self.clone(),
            header: [0; HEADER],
            header_read: 0,
            remaining: 0,
            fields: None,
            room: None,
        }
    }

    fn make_room(&self, length: u32) -> Result<Option<OwnedSemaphorePermit>, Status> {
        let limit = self.limits.bytes;
        match length as usize {
            ..=SMALL => Ok(None),
            bytes if bytes > limit => Err(Status::resource_exhausted(format!(
                "the request has {bytes} bytes, and the limit is {limit}"
            ))),
            _ => match self.room.clone().try_acquire_many_owned(length) {
                Ok(room) => Ok(Some(room)),
                Err(_) => Err(Status::unavailable("too many large requests are arriving")),
            },
        }
    }
}

/// A request's body. It passes through uncopied, and breaks off at the first excess.
pub(super) struct GuardedBody {
    body: Body,
    guard: Arc<RequestGuard>,
    header: [u8; HEADER],
    header_read: usize,
    /// Of the message that is arriving.
    remaining: usize,
    fields: Option<FieldCounter>,
    room: Option<OwnedSemaphorePermit>,
}

impl GuardedBody {
    fn inspect(&mut self, mut bytes: &[u8]) -> Result<(), Status> {
        let limit = self.guard.limits.fields;
        while let Some((first, rest)) = bytes.split_first() {
            if self.remaining == 0 {
                self.read_header(*first)?;
                bytes = rest;
                continue;
            }
            let (content, rest) = bytes.split_at(self.remaining.min(bytes.len()));
            self.remaining -= content.len();
            bytes = rest;
            if let Some(fields) = &mut self.fields {
                fields.feed(content);
                if fields.count > limit {
                    let problem = format!("the request has more than {limit} fields");
                    return Err(Status::resource_exhausted(problem));
                }
            }
        }
        Ok(())
    }

    fn read_header(&mut self, byte: u8) -> Result<(), Status> {
        self.header[self.header_read] = byte;
        self.header_read = (self.header_read + 1) % HEADER;
        if self.header_read == 0 {
            let [_, length @ ..] = self.header;
            let length = u32::from_be_bytes(length);
            self.room = None;
            self.room = self.guard.make_room(length)?;
            self.remaining = length as usize;
            // A field takes two bytes at the least, so most messages need no count.
            let RequestLimits { fields, depth, .. } = self.guard.limits;
            self.fields = (self.remaining / 2 > fields).then(|| FieldCounter::to_depth(depth));
        }
        Ok(())
    }
}

impl http_body::Body for GuardedBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(context)?);
        if let Some(bytes) = frame.as_ref().and_then(Frame::data_ref) {
            self.inspect(bytes)?;
        }
        Poll::Ready(frame.map(Ok))
    }
}

#[cfg(test)]
mod tests {
    use tonic::Code;

    use super::*;

    const LIMITS: RequestLimits = RequestLimits {
        bytes: 4 * SMALL,
        fields: 100,
        depth: 100,
    };

    fn framed(message: &[u8]) -> Vec<u8> {
        [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
    }

    #[test]
    fn each_message_of_a_stream_has_the_limits_to_itself_however_it_is_cut() {
        let fields = |count| framed(&[0x0a, 0].repeat(count));
        let allowed = [fields(100), fields(0), framed(&[7; LIMITS.bytes])].concat();
        for excess in [fields(101), framed(&[7; LIMITS.bytes + 1])] {
            for piece in [1, 3, 7, 100_000] {
                let mut body = Arc::new(RequestGuard::new(LIMITS)).watch(Body::empty());
                let mut send = |all: &[u8]| all.chunks(piece).try_for_each(|it| body.inspect(it));
                send(&allowed.repeat(3)).unwrap();
                assert_eq!(send(&excess).unwrap_err().code(), Code::ResourceExhausted);
            }
        }
    }

    #[test]
    fn unfinished_requests_share_one_allowance_and_give_it_back() {
        let guard = Arc::new(RequestGuard::new(LIMITS));
        let start = &framed(&[0; LIMITS.bytes])[..HEADER + 1];
        let mut bodies = [(); 4].map(|()| guard.watch(Body::empty()));
        bodies[0].inspect(start).unwrap();
        bodies[1].inspect(start).unwrap();
        let refusal = bodies[2].inspect(start).unwrap_err();
        assert_eq!(refusal.code(), Code::Unavailable);
        bodies[3].inspect(&framed(b"small")).unwrap();
        drop(bodies);
        guard.watch(Body::empty()).inspect(start).unwrap();
    }
}
