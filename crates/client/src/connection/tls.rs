//! The certificates of one end of a connection.

use std::path::Path;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::InputError;

/// What one end of a TLS connection shows and trusts, all as PEM.
#[derive(Clone, Default)]
pub struct Tls {
    /// Its certificate chain, which is empty for a client that shows none.
    pub certificate: Vec<u8>,
    /// That certificate's private key.
    pub key: Vec<u8>,
    /// The certificate authority that signed the other end's certificate.
    pub ca: Vec<u8>,
}

impl Tls {
    /// For mutual TLS.
    pub fn new(
        certificate: impl Into<Vec<u8>>,
        key: impl Into<Vec<u8>>,
        ca: impl Into<Vec<u8>>,
    ) -> Self {
        Self {
            certificate: certificate.into(),
            key: key.into(),
            ca: ca.into(),
        }
    }

    /// For a client that shows no certificate.
    pub fn anonymous(ca: impl Into<Vec<u8>>) -> Self {
        Self::new([], [], ca)
    }

    /// Like [`new`](Self::new), from files. Fails when one cannot be read or holds the wrong thing.
    pub fn read(certificate: &Path, key: &Path, ca: &Path) -> Result<Self, InputError> {
        Ok(Self {
            certificate: read_pem::<CertificateDer>(certificate, "certificate")?,
            key: read_pem::<PrivateKeyDer>(key, "private key")?,
            ca: read_pem::<CertificateDer>(ca, "certificate")?,
        })
    }

    /// Like [`anonymous`](Self::anonymous), from a file.
    pub fn read_anonymous(ca: &Path) -> Result<Self, InputError> {
        read_pem::<CertificateDer>(ca, "certificate").map(Self::anonymous)
    }

    /// Whether this end shows no certificate.
    pub fn is_anonymous(&self) -> bool {
        self.certificate.is_empty()
    }

    /// The certificates that this end shows.
    pub fn chain(&self) -> Vec<CertificateDer<'static>> {
        certificates(&self.certificate)
    }

    /// The certificates that this end trusts.
    pub fn roots(&self) -> Vec<CertificateDer<'static>> {
        certificates(&self.ca)
    }
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn read_pem<T: PemObject>(path: &Path, what: &str) -> Result<Vec<u8>, InputError> {
    let pem = super::read(path)?;
    match T::from_pem_slice(&pem) {
        Ok(_) => Ok(pem),
        Err(_) => Err(InputError::new(format!(
            "{} holds no PEM {what}",
            path.display()
        ))),
    }
}
