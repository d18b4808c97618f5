//! Who may call the provider.

use std::{fmt, path::Path};

use super::Certificates;
use crate::Result;

/// How a provider's port is protected.
#[derive(Clone)]
pub struct Security(pub(crate) Option<Certificates>);

impl Security {
    /// No protection: anyone who can reach the port can delete machines.
    pub fn insecure() -> Self {
        Self(None)
    }

    /// Mutual TLS, from PEM files: the provider's certificate chain, its key, and the authorities
    /// whose clients are let in. Cluster Autoscaler has no mode with a server certificate alone.
    ///
    /// One self-signed certificate may be the provider's, the client's and the authority at once.
    ///
    /// A server follows changes to the files, and keeps the old ones while the new cannot be used.
    ///
    /// # Errors
    ///
    /// Fails, naming the file, when one is unreadable or holds the wrong thing, when the key is
    /// not the certificate's, and when the certificate has expired.
    pub fn mutual_tls(
        cert: impl AsRef<Path>,
        key: impl AsRef<Path>,
        client_ca: impl AsRef<Path>,
    ) -> Result<Self> {
        let loaded = Certificates::load(cert.as_ref(), key.as_ref(), Some(client_ca.as_ref()))?;
        Ok(Self(Some(loaded)))
    }

    /// TLS that lets every client in, which is all that Cluster Autoscaler offers an expander.
    pub(crate) fn server_tls(cert: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        let loaded = Certificates::load(cert.as_ref(), key.as_ref(), None)?;
        Ok(Self(Some(loaded)))
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match &self.0 {
            Some(certificates) if certificates.is_mutual() => "mutual TLS",
            Some(_) => "TLS",
            None => "insecure",
        })
    }
}
