//! Where a provider is, and what to show it.

use std::{fs, path::Path, time::Duration};

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::Error;

/// The autoscaler's own default.
const DEADLINE: Duration = Duration::from_secs(5);
const LONGEST_DEADLINE: Duration = Duration::from_secs(3600);

/// A provider's address, with the certificates and the deadline to call it with.
#[derive(Clone)]
pub struct Target {
    pub(crate) address: String,
    pub(crate) deadline: Duration,
    pub(crate) tls: Option<Tls>,
    server_name: Option<String>,
}

/// The contents of three PEM files.
#[derive(Clone)]
pub(crate) struct Tls {
    pub cert: Vec<u8>,
    pub key: Vec<u8>,
    pub ca: Vec<u8>,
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

    /// Uses mutual TLS, from PEM files: the client's certificate, its key, and the authority that
    /// signed the server's certificate.
    ///
    /// # Errors
    ///
    /// Fails when a file cannot be read, or holds the wrong thing.
    pub fn mutual_tls(
        mut self,
        cert: impl AsRef<Path>,
        key: impl AsRef<Path>,
        ca: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let has_key = |pem: &[u8]| PrivateKeyDer::from_pem_slice(pem).is_ok();
        self.tls = Some(Tls {
            cert: read_pem(cert.as_ref(), "certificate", has_certificate)?,
            key: read_pem(key.as_ref(), "private key", has_key)?,
            ca: read_pem(ca.as_ref(), "certificate", has_certificate)?,
        });
        Ok(self)
    }

    /// Uses TLS with no client certificate, as the autoscaler does with an expander. The PEM file
    /// holds the server's certificate, or the authority that signed it.
    ///
    /// # Errors
    ///
    /// Fails when the file cannot be read, or holds no certificate.
    pub fn server_tls(mut self, ca: impl AsRef<Path>) -> Result<Self, Error> {
        self.tls = Some(Tls {
            cert: Vec::new(),
            key: Vec::new(),
            ca: read_pem(ca.as_ref(), "certificate", has_certificate)?,
        });
        Ok(self)
    }

    /// Connects to another address, such as a forwarded port, and still expects the same name in
    /// the server's certificate.
    pub fn via(mut self, address: impl ToString) -> Self {
        self.server_name = Some(self.name().to_owned());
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

    pub(crate) fn name(&self) -> &str {
        let host = self.address.rsplit_once(':').map_or("", |(host, _)| host);
        self.server_name
            .as_deref()
            .unwrap_or(host.trim_matches(['[', ']']))
    }

    /// The same server, for a client with no certificate.
    pub(crate) fn anonymous(&self) -> Self {
        let tls = self.tls.as_ref().map(|tls| Tls {
            cert: Vec::new(),
            key: Vec::new(),
            ca: tls.ca.clone(),
        });
        Self {
            tls,
            ..self.clone()
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        if host.is_empty() || host.contains(['/', '@']) || port.parse::<u16>().is_err() {
            let address = &self.address;
            return Err(Error::new(format!(
                "{address:?} is not HOST:PORT, such as 127.0.0.1:8086"
            )));
        }
        if self.deadline.is_zero() {
            return Err(Error::new("the deadline for a call must be more than zero"));
        }
        Ok(())
    }
}

impl Tls {
    pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
        CertificateDer::pem_slice_iter(pem).flatten().collect()
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| Error::new(format!("cannot read {}: {error}", path.display())))
}

fn has_certificate(pem: &[u8]) -> bool {
    CertificateDer::from_pem_slice(pem).is_ok()
}

fn read_pem(path: &Path, what: &str, holds_it: fn(&[u8]) -> bool) -> Result<Vec<u8>, Error> {
    let pem = read(path)?;
    if !holds_it(&pem) {
        return Err(Error::new(format!(
            "{} holds no PEM {what}",
            path.display()
        )));
    }
    Ok(pem)
}
