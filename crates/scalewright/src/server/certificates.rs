//! A server's TLS files, and the settings that one reading of them gives.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use humantime::format_rfc3339_seconds;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
};
use rustls_pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject};

use super::{client_trust::ClientTrust, expiry::not_after};
use crate::{Error, ErrorKind, Result};

const BEGIN: &[u8] = b"-----BEGIN";

#[derive(Clone)]
pub(crate) struct Certificates {
    pub(super) files: Arc<Files>,
    pub(super) contents: Contents,
    pub(super) config: Arc<ServerConfig>,
    pub(super) expiry: SystemTime,
    pub(super) authority_expiry: Option<SystemTime>,
    verifier: Arc<dyn ClientCertVerifier>,
}

pub(super) struct Files {
    cert: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Contents {
    cert: Vec<u8>,
    key: Vec<u8>,
    client_ca: Option<Vec<u8>>,
}

impl Files {
    pub fn read(&self) -> Result<Contents> {
        let read = |path: &Path| std::fs::read(path).map_err(|error| invalid(path, error));
        Ok(Contents {
            cert: read(&self.cert)?,
            key: read(&self.key)?,
            client_ca: self.client_ca.as_deref().map(read).transpose()?,
        })
    }
}

impl Certificates {
    pub fn load(cert: &Path, key: &Path, client_ca: Option<&Path>) -> Result<Self> {
        let files = Arc::new(Files {
            cert: cert.to_owned(),
            key: key.to_owned(),
            client_ca: client_ca.map(Path::to_owned),
        });
        Self::parse(files.clone(), files.read()?)
    }

    pub fn is_mutual(&self) -> bool {
        self.files.client_ca.is_some()
    }

    pub(super) fn parse(files: Arc<Files>, contents: Contents) -> Result<Self> {
        let (chain, ends) = parse_certificates(&files.cert, &contents.cert)?;
        // The parser's own message may quote the file.
        let key = PrivateKeyDer::from_pem_slice(&contents.key)
            .map_err(|_| invalid(&files.key, "there is no PEM private key in this file"))?;
        let expiry = ends.iter().copied().min().unwrap_or(SystemTime::UNIX_EPOCH);
        if let Some(end) = ends.first().filter(|end| **end < SystemTime::now()) {
            let end = format_rfc3339_seconds(*end);
            return Err(invalid(&files.cert, format!("it expired at {end}")));
        }

        let (verifier, authority_expiry) = match (&files.client_ca, &contents.client_ca) {
            (Some(path), Some(pem)) => {
                let (authorities, ends) = parse_certificates(path, pem)?;
                (verifier(path, authorities)?, ends.into_iter().max())
            }
            _ => (WebPkiClientVerifier::no_client_auth(), None),
        };
        let unusable = |error| match error {
            rustls::Error::InconsistentKeys(_) => {
                let problem = format!("this is not the key of {}", files.cert.display());
                invalid(&files.key, problem)
            }
            rustls::Error::InvalidCertificate(_) => invalid(&files.cert, error),
            _ => invalid(&files.key, error),
        };
        let mut config = ServerConfig::builder_with_provider(ring())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .with_client_cert_verifier(verifier.clone())
            .with_single_cert(chain, key)
            .map_err(unusable)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of the client's certificate.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        Ok(Self {
            files,
            contents,
            config: Arc::new(config),
            expiry,
            authority_expiry,
            verifier,
        })
    }

    /// Whether a client with this chain would have been let in at that time.
    pub(super) fn trusts(&self, chain: &[CertificateDer], at: UnixTime) -> bool {
        let Some((client, intermediates)) = chain.split_first() else {
            return !self.is_mutual();
        };
        let verdict = self.verifier.verify_client_cert(client, intermediates, at);
        verdict.is_ok()
    }
}

fn verifier(
    path: &Path,
    authorities: Vec<CertificateDer<'static>>,
) -> Result<Arc<dyn ClientCertVerifier>> {
    let trust = ClientTrust::new(authorities, ring()).map_err(|error| invalid(path, error))?;
    Ok(Arc::new(trust))
}

/// Every certificate in a file, and when each ends.
fn parse_certificates(
    path: &Path,
    pem: &[u8],
) -> Result<(Vec<CertificateDer<'static>>, Vec<SystemTime>)> {
    let damaged = || invalid(path, "a certificate in this file is damaged or incomplete");
    let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let certificates = certificates.map_err(|_| damaged())?;
    if certificates.is_empty() {
        return Err(invalid(path, "there is no PEM certificate in this file"));
    }
    // The parser takes a file that stops inside a first line for one with a comment.
    let last_line = pem.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    if !last_line.is_empty() && (BEGIN.starts_with(last_line) || last_line.starts_with(BEGIN)) {
        return Err(damaged());
    }
    let ends: Option<Vec<_>> = certificates.iter().map(not_after).collect();
    Ok((certificates, ends.ok_or_else(damaged)?))
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
fn ring() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn invalid(path: &Path, problem: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, format!("{}: {problem}", path.display()))
}
