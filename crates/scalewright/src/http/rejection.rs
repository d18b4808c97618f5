//! An answer that is not a success.

use std::{
    fmt,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use reqwest::header::HeaderMap;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, text::redaction::printable};

const LONGEST_EXCERPT: usize = 200;
/// More would overflow a clock, sooner or later.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// A cloud's refusal, for the provider's one function that turns it into an [`Error`].
///
/// It displays as its status and the start of its body. Some clouds repeat a secret: it is blanked
/// there, and in the error that you return, but [`json`](Self::json) reads the body as it came.
pub struct Rejection {
    status: u16,
    pub(super) headers: HeaderMap,
    body: String,
}

impl Rejection {
    /// A rejection with no headers, for tests of an error mapping.
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: body.into(),
        }
    }

    /// The HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// A header's value, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, if it has this shape. A proxy's or a load balancer's will not.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(&self.body).ok()
    }

    /// What the status alone usually means.
    ///
    /// A 404 is not [`NotFound`](ErrorKind::NotFound) here. A proxy or a wrong base URL answers
    /// 404 too, and that must not read as a machine that is gone. Say `NotFound` yourself, when
    /// the body is the cloud's own.
    pub fn usual_kind(&self) -> ErrorKind {
        match self.status {
            400 | 422 => ErrorKind::Invalid,
            401 | 403 => ErrorKind::Denied,
            409 | 412 | 423 => ErrorKind::Refused,
            429 => ErrorKind::RateLimited,
            408 => ErrorKind::Unavailable,
            500.. => ErrorKind::OutcomeUnknown,
            _ => ErrorKind::Other,
        }
    }

    /// An error of the [usual kind](Self::usual_kind), for a body that is not the cloud's own.
    pub fn usual_error(&self) -> Error {
        Error::new(self.usual_kind(), self.to_string())
    }

    /// How long it is until the Unix time in a header such as `ratelimit-reset`, up to a day.
    pub fn time_until(&self, header: &str) -> Option<Duration> {
        let then = Duration::from_secs(self.header(header)?.trim().parse().ok()?);
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
        Some(then.saturating_sub(now).min(LONGEST_RETRY_AFTER))
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?
            .trim()
            .parse()
            .ok()
            .map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {}", self.status)?;
        if (300..400).contains(&self.status) {
            return f.write_str(": a redirect, which is never followed; correct the base URL");
        }
        let words: Vec<_> = self.body.split_whitespace().take(LONGEST_EXCERPT).collect();
        if words.is_empty() {
            return Ok(());
        }
        write!(f, ": {}", printable(&words.join(" "), LONGEST_EXCERPT))
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rejection({self})")
    }
}
