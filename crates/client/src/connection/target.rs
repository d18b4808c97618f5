//! Where a provider is, and what to show it.

use std::{error::Error, net::IpAddr, path::Path, time::Duration};

use tonic::transport::{ClientTlsConfig, Endpoint, Identity};

use super::{Tls, trust::Trust};
use crate::{InputError, text::root_cause};

/// The autoscaler's own default.
const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_DEADLINE: Duration = Duration::from_secs(3600);

/// A provider's address, with the certificates and the deadline to call it with.
#[derive(Clone)]
pub struct Target {
    address: String,
    deadline: Duration,
    tls: Option<Tls>,
    server_name: Option<String>,
}

impl Target {
    /// A plaintext server at `HOST:PORT`.
    pub fn new(address: impl ToString) -> Self {
        Self {
            address: address.to_string(),
            deadline: DEADLINE,
            tls: None,
            server_name: None,
        }
    }

    /// Uses mutual TLS, from PEM files: the client's certificate, its key, and the certificate
    /// authority that signed the server's certificate.
    ///
    /// # Errors
    ///
    /// Fails when a file cannot be read, or holds the wrong thing.
    pub fn mutual_tls(
        self,
        cert: impl AsRef<Path>,
        key: impl AsRef<Path>,
        ca: impl AsRef<Path>,
    ) -> Result<Self, InputError> {
        Ok(self.with_tls(Tls::read(cert.as_ref(), key.as_ref(), ca.as_ref())?))
    }

    /// Uses TLS with no client certificate, as the autoscaler does with an expander. The PEM file
    /// holds the server's certificate, or the CA that signed it.
    ///
    /// # Errors
    ///
    /// Fails when the file cannot be read, or holds no certificate.
    pub fn server_tls(self, ca: impl AsRef<Path>) -> Result<Self, InputError> {
        Ok(self.with_tls(Tls::read_anonymous(ca.as_ref())?))
    }

    /// Connects to another address, such as a forwarded port, and still expects the same name in
    /// the server's certificate.
    pub fn via(mut self, address: impl ToString) -> Self {
        self.server_name = Some(self.expected_name().to_owned());
        self.address = address.to_string();
        self
    }

    /// Expects this name in the server's certificate, in place of the address's host.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// The time that each call may take: 5 s by default, and an hour at most.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline.min(LONGEST_DEADLINE);
        self
    }

    /// The address, as `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }
}

// The checker's users see `Target` too, and these are not for them.
#[doc(hidden)]
impl Target {
    pub fn with_tls(mut self, tls: Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// The same server, for a client with no certificate.
    pub fn anonymous(&self) -> Self {
        Self {
            tls: self.tls().map(|tls| Tls::anonymous(tls.ca.clone())),
            ..self.clone()
        }
    }

    pub fn tls(&self) -> Option<&Tls> {
        self.tls.as_ref()
    }

    pub fn call_deadline(&self) -> Duration {
        self.deadline
    }

    /// The address without its port.
    pub fn host(&self) -> &str {
        self.address.rsplit_once(':').map_or("", |(host, _)| host)
    }

    /// The name that the server's certificate must be for.
    pub fn expected_name(&self) -> &str {
        let host = self.host().trim_matches(['[', ']']);
        self.server_name.as_deref().unwrap_or(host)
    }

    /// What a gRPC channel is made from. Fails if the target cannot be used, and contacts nothing.
    pub fn endpoint(&self) -> Result<Endpoint, InputError> {
        self.validate()?;
        let unusable = |error: tonic::transport::Error| {
            let cause = match error.source().and_then(|cause| cause.downcast_ref()) {
                Some(rustls::Error::InconsistentKeys(_)) => {
                    "the client's key does not belong to its certificate".to_owned()
                }
                _ => root_cause(&error),
            };
            InputError::new(format!("cannot call {}: {cause}", self.address))
        };
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let endpoint =
            Endpoint::from_shared(format!("{scheme}://{}", self.address)).map_err(unusable)?;
        let Some(tls) = &self.tls else {
            return Ok(endpoint);
        };
        let mut config = ClientTlsConfig::new().domain_name(self.expected_name());
        if !tls.is_anonymous() {
            config = config.identity(Identity::from_pem(&tls.certificate, &tls.key));
        }
        endpoint
            .tls_config_with_verifier(config, Trust::new(tls))
            .map_err(unusable)
    }

    pub fn validate(&self) -> Result<(), InputError> {
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        if host.is_empty() || host.contains(['/', '@']) || port.parse::<u16>().is_err() {
            let address = &self.address;
            return Err(InputError::new(format!(
                "{address:?} is not HOST:PORT, such as 127.0.0.1:8086"
            )));
        }
        if self.deadline.is_zero() {
            return Err(InputError::new(
                "the deadline for a call must be more than zero",
            ));
        }
        Ok(())
    }
}

/// Whether a URL's host is this machine. No other name is looked up: its address could change.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}
