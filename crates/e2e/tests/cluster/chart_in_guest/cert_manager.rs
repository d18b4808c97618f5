//! The user's cert-manager, whose programs run beside the control plane to spare the emulator.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use scalewright_e2e::certificates::write_self_signed;
use scalewright_e2e::workspace;
use serde_json::json;

use super::release::Release;
use crate::chart::cluster::core;
use crate::chart::helm::NAMESPACE;
use crate::support::objects::{holds, text};

const VARIABLE: &str = "SCALEWRIGHT_CERT_MANAGER";
const CONTENTS: &str = "a folder with cert-manager's controller, webhook and crds.yaml";

pub struct CertManager(PathBuf);

impl CertManager {
    /// Fails before anything is built, if a file is missing.
    pub fn given() -> Self {
        let folder = workspace::paths_in(VARIABLE, CONTENTS).remove(0);
        for file in ["controller", "webhook", "crds.yaml"] {
            let exists = folder.join(file).is_file();
            assert!(exists, "{VARIABLE} must be {CONTENTS}, and has no {file}");
        }
        Self(folder)
    }

    pub async fn start(&self, release: &Release) {
        let crds = fs::read_to_string(self.0.join("crds.yaml")).unwrap();
        release.apply(&crds).await;
        self.start_webhook(release).await;
        let flags = [
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--metrics-listen-address=127.0.0.1:0",
            "--internal-healthz-listen-address=127.0.0.1:0",
        ];
        let (cluster, program) = (release.cluster(), self.0.join("controller"));
        cluster.spawn("cert-manager", &program, flags).unwrap();
    }

    /// It judges the chart's Issuers and Certificates, and says who made each request.
    async fn start_webhook(&self, release: &Release) {
        let cluster = release.cluster();
        let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let port = free.unwrap().port();
        write_self_signed(cluster.folder());
        let flags = [
            "--kubeconfig=kubeconfig",
            &format!("--secure-port={port}"),
            "--healthz-port=0",
            "--metrics-listen-address=0",
            "--tls-cert-file=cert",
            "--tls-private-key-file=key",
        ];
        let program = self.0.join("webhook");
        cluster.spawn("webhook", &program, flags).unwrap();

        let trusted = STANDARD.encode(fs::read(cluster.folder().join("cert")).unwrap());
        for (kind, path, resource) in [
            ("Mutating", "mutate", "certificaterequests"),
            ("Validating", "validate", "*"),
        ] {
            let url = format!("https://127.0.0.1:{port}/{path}");
            let configuration = json!({
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": format!("{kind}WebhookConfiguration"),
                "metadata": {"name": "cert-manager"},
                "webhooks": [{
                    "name": "webhook.cert-manager.io",
                    "clientConfig": {"url": url, "caBundle": trusted},
                    "rules": [{"apiGroups": ["cert-manager.io"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}],
                    "admissionReviewVersions": ["v1"],
                    "sideEffects": "None",
                    "timeoutSeconds": 30,
                }],
            });
            release.apply(&configuration.to_string()).await;
        }
        let path = format!("{}?dryRun=All", certificates());
        let nameless = json!({
            "apiVersion": "cert-manager.io/v1",
            "kind": "Certificate",
            "metadata": {"name": "nameless"},
            "spec": {"secretName": "nameless", "issuerRef": {"name": "none"}},
        });
        let refuses = async || {
            let answer = release.call("POST", &path, nameless.clone()).await;
            answer.is_err_and(|error| error.to_string().contains("denied the request"))
        };
        release.until("cert-manager's webhook", refuses).await;
    }
}

fn certificates() -> String {
    format!("/apis/cert-manager.io/v1/namespaces/{NAMESPACE}/certificates")
}

/// Asks for a renewal as `cmctl renew` does, and gives the new certificate as PEM.
pub async fn renew(release: &Release, name: &str) -> String {
    let issued = async || {
        let secret = release.get(&core(&format!("secrets/{name}-tls"))).await;
        let pem = STANDARD.decode(text(&secret["data"]["tls.crt"])).unwrap();
        String::from_utf8(pem).unwrap()
    };
    let old = issued().await;

    let path = format!("{}/{name}", certificates());
    let mut conditions = release.get(&path).await["status"]["conditions"].take();
    let issuing = json!({"type": "Issuing", "status": "True", "reason": "ManuallyTriggered"});
    conditions.as_array_mut().unwrap().push(issuing);
    let status = json!({"status": {"conditions": conditions}});
    release.patch(&format!("{path}/status"), status).await;

    let is_renewed = async || {
        let certificate = release.get(&path).await;
        holds(&certificate, "Ready") && !holds(&certificate, "Issuing") && issued().await != old
    };
    let what = format!("cert-manager to renew {name}");
    release.until(&what, is_renewed).await;
    issued().await
}
