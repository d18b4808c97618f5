//! Who may call the provider.

use std::path::Path;

use rustls_pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::{Error, ErrorKind, Result};

/// How a provider's port is protected.
#[derive(Clone)]
pub struct Security(pub(super) Option<ServerTlsConfig>);

impl Security {
    /// No protection: anyone who can reach the port can delete machines.
    pub fn insecure() -> Self {
        Self(None)
    }

    /// Mutual TLS, from PEM files: the provider's certificate chain, its key, and the authorities
    /// whose clients are let in. Cluster Autoscaler has no mode with a server certificate alone.
    ///
    /// # Errors
    ///
    /// Fails, naming the file, when one is unreadable or holds the wrong thing.
    pub fn mutual_tls(
        cert: impl AsRef<Path>,
        key: impl AsRef<Path>,
        client_ca: impl AsRef<Path>,
    ) -> Result<Self> {
        let identity = Identity::from_pem(
            read::<CertificateDer>(cert.as_ref(), "certificate")?,
            read::<PrivateKeyDer>(key.as_ref(), "private key")?,
        );
        let authority =
            Certificate::from_pem(read::<CertificateDer>(client_ca.as_ref(), "certificate")?);
        Ok(Self(Some(
            ServerTlsConfig::new()
                .identity(identity)
                .client_ca_root(authority),
        )))
    }
}

impl std::fmt::Debug for Security {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.0.is_some() {
            "mutual TLS"
        } else {
            "insecure"
        })
    }
}

fn read<T: PemObject>(path: &Path, what: &str) -> Result<Vec<u8>> {
    let invalid =
        |problem: String| Error::new(ErrorKind::Invalid, format!("{}: {problem}", path.display()));
    let pem = std::fs::read(path).map_err(|error| invalid(error.to_string()))?;
    // The parser's own message may quote the file, which may be a key.
    T::from_pem_slice(&pem).map_err(|_| invalid(format!("there is no PEM {what} in this file")))?;
    Ok(pem)
}
