//! How an API's host is reached, and whom its certificate may come from.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{Certificate, Client, Url, redirect::Policy};

use super::{Api, Rejection};
use crate::{Error, Result, error::failed, model::crypto};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes an [`Api`] for a cloud that [`Api::new`] does not suit: one with a private certificate
/// authority, with plain HTTP, or with a sign-in that takes no token. Its APIs share connections.
///
/// ```
/// use scalewright::http::{Connector, Rejection};
///
/// let url = "http://keystone.internal:5000/v3";
/// assert!(Connector::default().api(url, Rejection::usual_error).is_err());
/// assert!(Connector::default().with_plain_http(true).api(url, Rejection::usual_error).is_ok());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Connector {
    /// With none, the system's.
    authorities: Option<Vec<Certificate>>,
    allows_plain_http: bool,
    clients: Arc<Mutex<HashMap<Route, Client>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Route {
    is_loopback: bool,
    has_tls: bool,
}

impl Connector {
    /// Trusts the certificate authorities in this PEM text, in place of the system's.
    ///
    /// # Errors
    ///
    /// Fails unless the text holds a certificate.
    pub fn with_authorities(self, pem: &str) -> Result<Self> {
        let found = Certificate::from_pem_bundle(pem.as_bytes()).unwrap_or_default();
        if found.is_empty() {
            return Err(Error::invalid(
                "the certificate authority is not PEM text with `-----BEGIN CERTIFICATE-----`",
            ));
        }
        Ok(Self {
            authorities: Some(found),
            clients: Arc::default(),
            ..self
        })
    }

    /// Whether `http://` is allowed beyond loopback, where the network can read every token and
    /// all user data. Take it from the operator's settings, and never from a credential.
    #[must_use]
    pub fn with_plain_http(mut self, is_allowed: bool) -> Self {
        self.allows_plain_http = is_allowed;
        self
    }

    /// A client that sends no token, until it is given one by [`Api::with_token`].
    ///
    /// # Errors
    ///
    /// Fails if the base URL is malformed, or is plain HTTP where that is not allowed.
    pub fn api(&self, base_url: &str, map_error: fn(&Rejection) -> Error) -> Result<Api> {
        let base = self.parse_base(base_url)?;
        let route = Route {
            is_loopback: is_loopback(base_url),
            has_tls: base.scheme() == "https",
        };
        let mut clients = self.clients.lock();
        let client = match clients.get(&route) {
            Some(client) => client.clone(),
            None => self.client(route)?,
        };
        clients.insert(route, client.clone());
        Ok(Api::over(client, base, map_error))
    }

    fn client(&self, route: Route) -> Result<Client> {
        crypto::install();
        let mut builder = Client::builder()
            .redirect(Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("scalewright/", env!("CARGO_PKG_VERSION")));
        if route.is_loopback {
            builder = builder.no_proxy();
        }
        if self.authorities.is_some() || !route.has_tls {
            // A machine with no trust roots can still reach a simulator.
            builder = builder.tls_certs_only(self.authorities.clone().unwrap_or_default());
        }
        let client = builder.build();
        client.map_err(|error| failed("cannot set up HTTP", &error))
    }

    /// The messages leave out the URL, which may hold a password.
    fn parse_base(&self, text: &str) -> Result<Url> {
        let invalid = |problem: &str| Error::invalid(format!("the API's base URL {problem}"));
        let url = Url::parse(text)
            .map_err(|error| invalid(&format!("is not a URL such as https://host: {error}")))?;
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err(invalid("may have only a host, a port and a path"));
        }
        match url.scheme() {
            "https" => Ok(url),
            "http" if self.allows_plain_http || is_loopback(text) => Ok(url),
            _ => Err(invalid(
                "must start with https://, or with http:// for a loopback address",
            )),
        }
    }
}

/// Whether a URL names this machine, as a simulator's does. Keep real credentials away from it.
pub fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
    })
}
