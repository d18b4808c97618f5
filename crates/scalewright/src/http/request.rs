//! One request, and what its failures mean.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{
    Method, Response, StatusCode, Url,
    header::{HeaderMap, HeaderValue},
};
use serde::{
    Serialize,
    de::{DeserializeOwned, Error as _, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{Api, Rejection, paging};
use crate::{
    Error, ErrorKind, Result, Secret,
    error::with_causes,
    text::redaction::{Origin, remember},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const LARGEST_BODY: usize = 64 << 20;
const LARGEST_REFUSAL: usize = 1 << 20;
/// Three bytes, `{},`, can decode to hundreds, so the size of a body does not bound its memory.
const MOST_VALUES: usize = 2_000_000;
/// Few and quick: the kit retries the whole operation anyway. This spares a long list from
/// starting again over one bad page.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_times(2)
    .with_jitter();

/// A request under construction, from one of [`Api`]'s methods. Clone it to ask for several pages.
#[derive(Clone)]
#[must_use = "a request does nothing until it is sent"]
pub struct Request<'a> {
    api: &'a Api,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<Result<Vec<u8>>>,
    field: Option<&'static str>,
    repeatable: bool,
    timeout: Duration,
}

/// A successful answer, from [`Request::exchange`].
pub struct Answer<T> {
    /// The decoded body.
    pub body: T,
    headers: HeaderMap,
}

impl<T> Answer<T> {
    /// A header's value, if it is there and is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl<'a> Request<'a> {
    pub(super) fn new(api: &'a Api, method: Method, path: &str) -> Self {
        let path = path.trim_start_matches('/').to_owned();
        Self {
            api,
            method,
            path,
            query: Vec::new(),
            body: None,
            field: None,
            repeatable: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// Adds a query parameter.
    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    /// Sets a JSON body.
    pub fn json(mut self, body: &impl Serialize) -> Self {
        let encoded = serde_json::to_vec(body);
        self.body = Some(encoded.map_err(|error| Error::invalid(error.to_string())));
        self
    }

    /// Sets a JSON body less its top-level fields that are `null`, as a `None` is. The cloud then
    /// applies its own defaults to them.
    pub fn json_without_nulls(self, body: &Value) -> Self {
        let mut body = body.clone();
        if let Value::Object(fields) = &mut body {
            fields.retain(|_, value| !value.is_null());
        }
        self.json(&body)
    }

    /// Decodes only this field of the answer, for a cloud that wraps a result, as in
    /// `{"server": {…}}`. An answer that lacks the field is an error.
    pub fn field(mut self, name: &'static str) -> Self {
        self.field = Some(name);
        self
    }

    /// Says that sending it twice does no harm, because it only reads or carries an idempotency
    /// key. It is then tried again after a passing failure.
    pub fn repeatable(mut self) -> Self {
        self.repeatable = true;
        self
    }

    /// Waits this long for the answer, instead of a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Sends it and decodes the answer. Ask for `()` to accept any JSON, or an empty body.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](ErrorKind::Unavailable) if it was never sent,
    /// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) if no usable answer came, and otherwise what
    /// the provider's mapping makes of the refusal.
    pub async fn send<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.exchange().await?.body)
    }

    /// Like [`send`](Self::send), but keeps the headers, in which a sign-in may return its token.
    ///
    /// # Errors
    ///
    /// Those of `send`.
    pub async fn exchange<T: DeserializeOwned>(self) -> Result<Answer<T>> {
        // A later attempt's refusal does not mean that an earlier one had no effect.
        let mut uncertain = false;
        let attempts = (|| self.attempt())
            .retry(RETRIES)
            .sleep(tokio::time::sleep)
            .when(|error| self.repeatable && error.kind().is_retried())
            .notify(|error, _| uncertain |= error.kind() == ErrorKind::OutcomeUnknown);
        let result = attempts.await.and_then(|Answer { body, headers }| {
            let body = decode(&body, self.field)?;
            Ok(Answer { body, headers })
        });
        result.map_err(|error| {
            let error = error.during(format_args!("{} /{}", self.method, self.path));
            if uncertain && self.method != Method::GET {
                error.with_kind(ErrorKind::OutcomeUnknown)
            } else {
                error
            }
        })
    }

    /// Like [`send`](Self::send), but an error of kind [`NotFound`](ErrorKind::NotFound) is `None`.
    ///
    /// # Errors
    ///
    /// Every other error of `send`.
    pub async fn send_optional<T: DeserializeOwned>(self) -> Result<Option<T>> {
        match self.send().await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    async fn attempt(&self) -> Result<Answer<Vec<u8>>> {
        let (mut response, token) = self.transmit().await?;
        if response.status() == StatusCode::UNAUTHORIZED
            && let (Some(source), Some(token)) = (&self.api.token, token)
            && source.has_another_than(&token)
        {
            (response, _) = self.transmit().await?;
        }
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let body = read_body(&mut response, LARGEST_BODY).await?;
        let headers = std::mem::take(response.headers_mut());
        Ok(Answer { body, headers })
    }

    /// Returns the token that it sent too.
    async fn transmit(&self) -> Result<(Response, Option<Secret>)> {
        let api = self.api;
        let mut request = api
            .client
            .request(self.method.clone(), self.url()?)
            .timeout(self.timeout);
        for (name, value) in &api.headers {
            request = request.header(*name, *value);
        }
        match self.body.clone().transpose()? {
            Some(body) => {
                request = request
                    .header("content-type", "application/json")
                    .body(body)
            }
            // Some front ends answer 411 to a POST with no length.
            None if self.method != Method::GET => request = request.header("content-length", "0"),
            None => {}
        }
        api.limiter.acquire().await?;
        let token = match &api.token {
            Some(source) => Some(source.boxed_token().await?),
            None => None,
        };
        if let Some(token) = &token {
            remember(token.expose(), Origin::Issued);
            let (name, prefix) = api.token_header;
            request = request.header(name, token_header(prefix, token)?);
        }

        if self.method != Method::GET {
            crate::cluster::recheck::confirm().await?;
        }
        let sent = request.send().await;
        let status = sent.as_ref().ok().map(Response::status);
        let status = status.as_ref().map_or("none", |status| status.as_str());
        let labels = [self.method.as_str(), status];
        crate::metrics::CLOUD_HTTP_REQUESTS.with(&labels).inc();
        Ok((sent.map_err(transport_error)?, token))
    }

    async fn refusal(&self, mut response: Response) -> Error {
        let api = self.api;
        // The status is an answer even if the body is cut off.
        let body = read_body(&mut response, LARGEST_REFUSAL).await;
        let body = body.unwrap_or_default();
        let mut rejection =
            Rejection::new(response.status().as_u16(), String::from_utf8_lossy(&body));
        rejection.headers = std::mem::take(response.headers_mut());
        let mut error = (api.map_error)(&rejection);
        if let Some(wait) = rejection.retry_after() {
            error = error.with_retry_after(wait);
        }
        if error.kind() == ErrorKind::RateLimited {
            api.limiter.hold(error.retry_after());
        }
        error
    }

    /// Escapes each segment, so that an ID from outside cannot reach another resource.
    fn url(&self) -> Result<Url> {
        if self
            .path
            .split('/')
            .any(|segment| matches!(segment, "" | "." | ".."))
        {
            return Err(Error::new(
                ErrorKind::Invalid,
                "the path has an empty or relative segment",
            ));
        }
        // The URL parser would drop a tab or a line break, and what is left may be such a segment.
        if self.path.contains(char::is_control) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "the path has a control character",
            ));
        }
        let mut url = self.api.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(self.path.split('/'));
        }
        if !self.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Ok(url)
    }
}

fn token_header(prefix: &str, token: &Secret) -> Result<HeaderValue> {
    let value = HeaderValue::try_from(format!("{prefix}{}", token.expose()));
    let mut value = value.map_err(|_| {
        Error::new(
            ErrorKind::Denied,
            "the token has a line break or another control character",
        )
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn transport_error(error: reqwest::Error) -> Error {
    let kind = if error.is_builder() {
        ErrorKind::Invalid
    } else if error.is_connect() {
        ErrorKind::Unavailable
    } else {
        ErrorKind::OutcomeUnknown
    };
    let origin = error.url().map(|url| url.origin().ascii_serialization());
    let error = Error::new(kind, with_causes(&error.without_url()));
    match origin {
        Some(origin) => error.during(origin),
        None => error,
    }
}

async fn read_body(response: &mut Response, largest: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(transport_error)? {
        if body.len() + chunk.len() > largest {
            let message = format!("the answer is larger than {} MiB", largest >> 20);
            return Err(Error::new(ErrorKind::OutcomeUnknown, message));
        }
        body.extend_from_slice(&chunk);
    }
    paging::count_bytes(body.len());
    Ok(body)
}

/// The cloud said yes, so an answer that makes no sense leaves the outcome open.
fn decode<T: DeserializeOwned>(body: &[u8], field: Option<&'static str>) -> Result<T> {
    let values = body
        .iter()
        .filter(|byte| matches!(byte, b',' | b'{' | b'['));
    if values.count() > MOST_VALUES {
        let message = format!("the answer has more than {MOST_VALUES} values");
        return Err(Error::new(ErrorKind::OutcomeUnknown, message));
    }
    let body = if body.is_empty() { b"null" } else { body };
    let decoded = match field {
        Some(name) => decode_field(body, name),
        None => decode_whole(body),
    };
    decoded.map_err(|error| {
        // serde quotes a string of the wrong type, and answers can hold user data.
        let text = error.to_string();
        let problem = match (text.find('"'), text.rfind('"')) {
            (Some(first), Some(last)) => format!("{}…{}", &text[..first], &text[last + 1..]),
            _ => text,
        };
        Error::new(
            ErrorKind::OutcomeUnknown,
            format!("the answer is not what was expected: {problem}"),
        )
    })
}

/// serde makes `()` only of `null`, but many clouds answer a delete with a receipt.
fn decode_whole<T: DeserializeOwned>(body: &[u8]) -> serde_json::Result<T> {
    if size_of::<T>() == 0
        && let Ok(nothing) = serde_json::from_str("null")
    {
        return serde_json::from_slice(body).map(|IgnoredAny| nothing);
    }
    serde_json::from_slice(body)
}

fn decode_field<T: DeserializeOwned>(body: &[u8], name: &'static str) -> serde_json::Result<T> {
    let mut fields: Map<String, Value> = serde_json::from_slice(body)?;
    let value = fields.remove(name);
    serde_json::from_value(value.ok_or_else(|| serde_json::Error::missing_field(name))?)
}
