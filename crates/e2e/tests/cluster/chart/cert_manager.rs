//! Stands in for cert-manager: makes the Secret that each Certificate describes.

use std::collections::BTreeMap;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair,
};
use serde_json::{Value, json};

use crate::helm::{NAMESPACE, items, named, text};
use crate::site::{Site, core};

pub async fn install(site: &Site) {
    site.define("cert-manager.io", &["Issuer", "Certificate"])
        .await;
}

pub async fn issue(site: &Site) {
    let path = |kind| format!("/apis/cert-manager.io/v1/namespaces/{NAMESPACE}/{kind}");
    let issuers = site.list(&path("issuers")).await;
    let mut certificates = site.list(&path("certificates")).await;
    certificates.sort_by_key(|certificate| certificate["spec"]["isCA"] != true);

    let mut authorities = BTreeMap::new();
    for spec in certificates.iter().map(|certificate| &certificate["spec"]) {
        let issuer = &named(&issuers, "Issuer", text(&spec["issuerRef"]["name"]))["spec"];
        let key = KeyPair::generate().unwrap();
        if issuer["selfSigned"].is_object() {
            let authority = CertifiedIssuer::self_signed(params(spec), key).unwrap();
            authorities.insert(text(&spec["secretName"]), authority);
            continue;
        }
        let authority = &authorities[text(&issuer["ca"]["secretName"])];
        let certificate = params(spec).signed_by(&key, authority).unwrap();
        let secret = json!({
            "metadata": {"name": spec["secretName"]},
            "stringData": {"tls.crt": certificate.pem(), "tls.key": key.serialize_pem(), "ca.crt": authority.pem()},
        });
        site.post(&core("secrets"), secret).await;
    }
}

fn params(spec: &Value) -> CertificateParams {
    let hosts = items(&spec["dnsNames"]).chain(items(&spec["ipAddresses"]));
    let hosts: Vec<_> = hosts.map(|host| text(host).to_owned()).collect();
    let mut params = CertificateParams::new(hosts).unwrap();
    let subject = &mut params.distinguished_name;
    subject.push(DnType::CommonName, text(&spec["commonName"]));
    if spec["isCA"] == true {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    let purpose = |usage| match text(usage) {
        "server auth" => Some(ExtendedKeyUsagePurpose::ServerAuth),
        "client auth" => Some(ExtendedKeyUsagePurpose::ClientAuth),
        _ => None,
    };
    params.extended_key_usages = items(&spec["usages"]).filter_map(purpose).collect();
    params
}
