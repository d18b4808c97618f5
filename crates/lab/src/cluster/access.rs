//! The API server's keys, and the two ways in: a kubeconfig file and a client.

use std::fs;
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::KeyPair;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::json;

use super::GUESTS_SERVER;
use crate::pki;

pub const KUBECONFIG: &str = "kubeconfig";
pub const CA: &str = "ca.crt";

/// The API server's flags for the files that [`grant`] writes into its working folder.
pub const FLAGS: [&str; 5] = [
    "--tls-cert-file=api-server.crt",
    "--tls-private-key-file=api-server.key",
    "--token-auth-file=tokens.csv",
    "--service-account-key-file=service-accounts.pub",
    "--service-account-signing-key-file=service-accounts.key",
];

/// Writes new keys and a kubeconfig into `folder`, and returns an administrator's client.
pub fn grant(folder: &Path, url: &str) -> Result<kube::Client> {
    // The last two are how a guest's pods know the API server.
    let names = [GUESTS_SERVER.0, "10.96.0.1", "kubernetes.default.svc"];
    let (identity, ca_key) = pki::identity_and_ca_key(&names)?;
    let token = pki::random_token()?;
    let signing_key = KeyPair::generate()?;
    let name = "scalewright-lab";
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "users": [{"name": name, "user": {"token": token}}],
        "clusters": [{
            "name": name,
            "cluster": {"server": url, "certificate-authority-data": STANDARD.encode(&identity.ca)},
        }],
    });
    fs::write(folder.join(KUBECONFIG), format!("{kubeconfig:#}\n"))?;
    fs::write(folder.join(CA), &identity.ca)?;
    fs::write(folder.join("ca.key"), ca_key)?;
    fs::write(folder.join("api-server.crt"), &identity.certificate)?;
    fs::write(folder.join("api-server.key"), &identity.key)?;
    fs::write(
        folder.join("tokens.csv"),
        format!("{token},admin,admin,system:masters\n"),
    )?;
    fs::write(
        folder.join("service-accounts.pub"),
        signing_key.public_key_pem(),
    )?;
    fs::write(
        folder.join("service-accounts.key"),
        signing_key.serialize_pem(),
    )?;

    // Made by hand: kube's loaders would take a proxy from the environment.
    let mut config = kube::Config::new(url.parse()?);
    config.root_cert = Some(vec![CertificateDer::from_pem_slice(&identity.ca)?.to_vec()]);
    config.auth_info.token = Some(token.into());
    pki::use_ring();
    Ok(config.try_into()?)
}
