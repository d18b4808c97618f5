//! Which server certificates to trust. The aim is to agree with Go, which every real caller uses.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};

use super::Tls;

/// Trusts what the roots signed, and a root itself. rustls alone refuses the latter when it is
/// marked as a CA, which is what `openssl req -x509` makes.
#[derive(Debug)]
pub(super) struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but tonic uses it too"
    )]
    pub fn new(tls: &Tls) -> Arc<Self> {
        let certificates = tls.roots();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.clone());
        Arc::new(Self {
            certificates,
            roots,
            algorithms: rustls::crypto::ring::default_provider().signature_verification_algorithms,
        })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        if self.certificates.contains(own) {
            check_dates_and_purpose(own, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn check_dates_and_purpose(server: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let (_, server) =
        x509_parser::parse_x509_certificate(server).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < server.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet);
    }
    if now > server.validity().not_after.timestamp() {
        return Err(CertificateError::Expired);
    }
    match server.extended_key_usage() {
        Ok(None) => Ok(()),
        Ok(Some(purposes)) if purposes.value.server_auth || purposes.value.any => Ok(()),
        Ok(Some(_)) => Err(CertificateError::InvalidPurpose),
        Err(_) => Err(CertificateError::BadEncoding),
    }
}
