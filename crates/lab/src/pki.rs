//! Throw-away keys and certificates.

use anyhow::{Result, anyhow};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use ring::rand::{SecureRandom, SystemRandom};

use crate::MutualTls;

/// A new CA, and a certificate from it that suits either end of a loopback connection.
pub fn loopback_identity() -> Result<MutualTls> {
    Ok(identity_and_ca_key(&[])?.0)
}

/// Like [`loopback_identity`], with more names, and with the key that signs further certificates.
pub fn identity_and_ca_key(more_names: &[&str]) -> Result<(MutualTls, String)> {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name
        .push(DnType::CommonName, "scalewright lab authority");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let names = ["127.0.0.1", "localhost"].iter().chain(more_names);
    let mut leaf = CertificateParams::new(Vec::from_iter(names.map(ToString::to_string)))?;
    leaf.distinguished_name
        .push(DnType::CommonName, "scalewright lab");
    leaf.extended_key_usages = vec![
        ExtendedKeyUsagePurpose::ServerAuth,
        ExtendedKeyUsagePurpose::ClientAuth,
    ];
    let key = KeyPair::generate()?;
    let certificate = leaf.signed_by(&key, &ca)?;
    let identity = MutualTls::new(certificate.pem(), key.serialize_pem(), ca.pem());
    Ok((identity, ca.key().serialize_pem()))
}

pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| anyhow!("the system has no random numbers"))?;
    Ok(hex(&bytes))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// reqwest and kube use the process's default provider.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn use_ring() {
    // An error means that the program has chosen one already.
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
}
