//! Plays cert-manager: makes the Secret that each Certificate describes.

use std::collections::BTreeMap;

use scalewright_e2e::certificates::{Authority, CLIENT, SERVER, start_of_year};
use serde_json::json;

use super::cluster::{TestCluster, core};
use super::helm::{NAMESPACE, named};
use crate::support::objects::{items, text};

pub async fn install(cluster: &TestCluster) {
    cluster
        .define("cert-manager.io", ["Issuer", "Certificate"])
        .await;
}

pub async fn issue(cluster: &TestCluster) {
    let path = |kind| format!("/apis/cert-manager.io/v1/namespaces/{NAMESPACE}/{kind}");
    let issuers = cluster.list(&path("issuers")).await;
    let mut certificates = cluster.list(&path("certificates")).await;
    certificates.sort_by_key(|certificate| certificate["spec"]["isCA"] != true);

    let mut authorities = BTreeMap::new();
    for spec in certificates.iter().map(|certificate| &certificate["spec"]) {
        let issuer = &named(&issuers, "Issuer", text(&spec["issuerRef"]["name"]))["spec"];
        if issuer["selfSigned"].is_object() {
            assert_eq!(spec["isCA"], true);
            let authority = Authority::new(text(&spec["commonName"]));
            authorities.insert(text(&spec["secretName"]), authority);
            continue;
        }
        let hosts = items(&spec["dnsNames"]).chain(items(&spec["ipAddresses"]));
        let hosts = Vec::from_iter(hosts.map(text));
        let purpose = |usage| match text(usage) {
            "server auth" => Some(SERVER),
            "client auth" => Some(CLIENT),
            _ => None,
        };
        let purposes = Vec::from_iter(items(&spec["usages"]).filter_map(purpose));
        let authority = &authorities[text(&issuer["ca"]["secretName"])];
        let pair = authority.issue_for(&hosts, &purposes, start_of_year(2100));
        let secret = json!({
            "metadata": {"name": spec["secretName"]},
            "stringData": {"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": authority.pem()},
        });
        cluster.post(&core("secrets"), secret).await;
    }
}
