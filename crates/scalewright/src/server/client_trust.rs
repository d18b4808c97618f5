//! Which client certificates to trust. The aim is to agree with Go, so that the files which
//! served another provider serve this one.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::CryptoProvider,
    server::{
        ParsedCertificate, WebPkiClientVerifier,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
};
use rustls_pki_types::{CertificateDer, UnixTime};

/// Trusts what the authorities signed, and an authority's own certificate. rustls alone refuses
/// the latter when it is marked as a CA, which is what `openssl req -x509` makes.
#[derive(Debug)]
pub(super) struct ClientTrust {
    authorities: Vec<CertificateDer<'static>>,
    chains: Arc<dyn ClientCertVerifier>,
}

impl ClientTrust {
    pub fn new(
        authorities: Vec<CertificateDer<'static>>,
        crypto: Arc<CryptoProvider>,
    ) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for authority in &authorities {
            roots.add(authority.clone())?;
        }
        let chains = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), crypto)
            .build()
            .map_err(|error| Error::General(error.to_string()))?;
        Ok(Self {
            authorities,
            chains,
        })
    }
}

impl ClientCertVerifier for ClientTrust {
    /// Without hints, a client sends the certificate that it has, and the log can say what is wrong.
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        client: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if !self.authorities.contains(client) {
            return self.chains.verify_client_cert(client, intermediates, now);
        }
        // This refuses a critical extension that nobody here understands.
        ParsedCertificate::try_from(client)?;
        check_dates_and_purpose(client, now)?;
        Ok(ClientCertVerified::assertion())
    }

    // Anyone can show an authority's certificate. These two prove that the client has its key.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        client: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls12_signature(message, client, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        client: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls13_signature(message, client, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

fn check_dates_and_purpose(client: &CertificateDer, now: UnixTime) -> Result<(), CertificateError> {
    let (_, client) =
        x509_parser::parse_x509_certificate(client).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < client.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet);
    }
    if now > client.validity().not_after.timestamp() {
        return Err(CertificateError::Expired);
    }
    match client.extended_key_usage() {
        Ok(None) => Ok(()),
        Ok(Some(purposes)) if purposes.value.client_auth || purposes.value.any => Ok(()),
        Ok(Some(_)) => Err(CertificateError::InvalidPurpose),
        Err(_) => Err(CertificateError::BadEncoding),
    }
}
