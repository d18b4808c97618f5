//! Requests, replies and routes as plain data, so that the clouds need no I/O.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use serde_json::Value;

/// One call of a cloud's API. A `{}` in the path stands for one segment.
#[derive(Debug)]
pub(crate) struct Route {
    pub name: &'static str,
    pub kind: Kind,
    method: &'static str,
    path: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    List,
    Get,
    Create,
    Delete,
    Update,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::List,
        Self::Get,
        Self::Create,
        Self::Delete,
        Self::Update,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::List => "list",
            Self::Get => "get",
            Self::Create => "create",
            Self::Delete => "delete",
            Self::Update => "update",
        }
    }

    pub fn writes(self) -> bool {
        !matches!(self, Self::List | Self::Get)
    }
}

impl Route {
    pub const fn new(
        name: &'static str,
        kind: Kind,
        method: &'static str,
        path: &'static str,
    ) -> Self {
        Self {
            name,
            kind,
            method,
            path,
        }
    }

    /// False for the routes that hand out tokens.
    pub fn needs_token(&self) -> bool {
        !self.name.starts_with("token.")
    }

    /// The path's variable segments, if the request is for this route.
    pub fn capture<'a>(&self, request: &'a Request) -> Option<Vec<&'a str>> {
        let pattern = self.path.split('/');
        if request.method != self.method || pattern.clone().count() != request.segments.len() {
            return None;
        }
        let mut captured = Vec::new();
        for (wanted, segment) in pattern.zip(&request.segments) {
            if wanted == "{}" {
                captured.push(segment.as_str());
            } else if wanted != segment {
                return None;
            }
        }
        Some(captured)
    }
}

pub(crate) struct Request {
    pub method: Method,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub from_loopback: bool,
    segments: Vec<String>,
}

impl Request {
    pub fn new(
        method: Method,
        uri: &Uri,
        headers: HeaderMap,
        body: Bytes,
        from_loopback: bool,
    ) -> Self {
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let decode = |segment| {
            percent_encoding::percent_decode_str(segment)
                .decode_utf8_lossy()
                .into_owned()
        };
        Self {
            method,
            path: uri.path().to_owned(),
            query: query.into_owned().collect(),
            headers,
            body,
            from_loopback,
            segments: uri.path().split('/').map(decode).collect(),
        }
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.query
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }
}

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Body,
    /// How long to hold it back.
    pub delay: Duration,
}

pub(crate) enum Body {
    Empty,
    Json(Value),
    Html(&'static str),
    /// Close the connection instead of replying.
    HangUp,
}

/// Both sides are replies; the split lets `?` return a refusal.
pub(crate) type Answer = Result<Reply, Reply>;

impl Reply {
    pub fn new(status: u16, body: Body) -> Self {
        Self {
            status,
            headers: Vec::new(),
            delay: Duration::ZERO,
            body,
        }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, Body::Json(body))
    }

    pub fn hang_up() -> Self {
        Self::new(500, Body::HangUp)
    }

    pub fn with_header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}
