//! The client for one account at one base URL.

use std::time::Duration;

use reqwest::{Client, Method, Url};

use super::{Connector, Rejection, Request, TokenSource, limiter::Limiter, token::AnyTokenSource};
use crate::{Error, Result};

/// A JSON API behind a token.
///
/// Every request goes to a path under the base URL. The client follows no redirect and fetches no
/// link, so the token cannot reach another host.
///
/// ```
/// use std::time::Duration;
///
/// use scalewright::{Credential, Error, http::{Api, Rejection}};
///
/// fn map_error(rejection: &Rejection) -> Error {
///     rejection.usual_error()
/// }
/// let token = Credential::file("/var/run/secrets/cloud/token");
/// let api = Api::new("http://127.0.0.1:8091", token.clone(), map_error)?
///     .with_rate_limit(250, Duration::from_secs(60));
///
/// // Off loopback, plain HTTP would show the token to the network.
/// assert!(Api::new("http://api.example.com", token, map_error).is_err());
/// # Ok::<(), Error>(())
/// ```
pub struct Api {
    pub(super) client: Client,
    pub(super) base: Url,
    pub(super) token: Option<Box<dyn AnyTokenSource>>,
    /// The header that carries the token, and the text before it.
    pub(super) token_header: (&'static str, &'static str),
    pub(super) headers: Vec<(&'static str, &'static str)>,
    pub(super) map_error: fn(&Rejection) -> Error,
    pub(super) limiter: Limiter,
}

impl Api {
    /// A client that sends `Authorization: Bearer TOKEN`, and turns every answer but a 2xx into
    /// an error with `map_error`.
    ///
    /// # Errors
    ///
    /// Fails unless the base URL is `https`, or `http` on loopback.
    pub fn new(
        base_url: &str,
        token: impl TokenSource,
        map_error: fn(&Rejection) -> Error,
    ) -> Result<Self> {
        let api = Connector::default().api(base_url, map_error)?;
        Ok(api.with_token(token))
    }

    pub(super) fn over(client: Client, base: Url, map_error: fn(&Rejection) -> Error) -> Self {
        Self {
            client,
            limiter: Limiter::new(base.as_str()),
            base,
            token: None,
            token_header: ("authorization", "Bearer "),
            headers: Vec::new(),
            map_error,
        }
    }

    /// Sends a token from this source with every request.
    #[must_use]
    pub fn with_token(mut self, token: impl TokenSource) -> Self {
        self.token = Some(Box::new(token));
        self
    }

    /// Sends at most `requests` in any `window`. Call it once for each of the cloud's limits.
    ///
    /// The count is the account's: it outlasts a reload, and both autoscalers share it. The kit
    /// spaces its lists to take about a third of it, and they never take over three quarters.
    #[must_use]
    pub fn with_rate_limit(mut self, requests: usize, window: Duration) -> Self {
        self.limiter.add_window(requests, window);
        self
    }

    /// Sends the token in another header, after a prefix, as in `("x-auth-token", "")`.
    #[must_use]
    pub fn with_token_header(mut self, name: &'static str, prefix: &'static str) -> Self {
        self.token_header = (name, prefix);
        self
    }

    /// Adds a header to every request.
    #[must_use]
    pub fn with_header(mut self, name: &'static str, value: &'static str) -> Self {
        self.headers.push((name, value));
        self
    }

    /// A GET of a path under the base URL. It is tried again after a passing failure.
    pub fn get(&self, path: &str) -> Request<'_> {
        Request::new(self, Method::GET, path).repeatable()
    }

    /// A POST, sent once.
    pub fn post(&self, path: &str) -> Request<'_> {
        Request::new(self, Method::POST, path)
    }

    /// A PUT, sent once.
    pub fn put(&self, path: &str) -> Request<'_> {
        Request::new(self, Method::PUT, path)
    }

    /// A PATCH, sent once.
    pub fn patch(&self, path: &str) -> Request<'_> {
        Request::new(self, Method::PATCH, path)
    }

    /// A DELETE, sent once.
    pub fn delete(&self, path: &str) -> Request<'_> {
        Request::new(self, Method::DELETE, path)
    }
}

impl std::fmt::Debug for Api {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Api")
            .field("base", &self.base.as_str())
            .finish_non_exhaustive()
    }
}
