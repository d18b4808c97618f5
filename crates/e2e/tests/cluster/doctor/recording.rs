//! A provider and an API server that record every request.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use axum::{Router, extract::Request, http, middleware::map_request};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use scalewright_lab::{Cluster, Installer};
use scalewright_proto::externalgrpc::RefreshRequest;
use scalewright_proto::externalgrpc::cloud_provider_server::{CloudProvider, CloudProviderServer};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, process::Command};
use tonic::service::Routes;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming};

const PROGRAM: &str = env!("CARGO_BIN_EXE_scalewright");
const CONFIG: &str = "
instanceTypes:
  small:
    capacity: {cpu: 2, memory: 4Gi, ephemeral-storage: 40Gi, pods: 110}
    allocatable: {cpu: 1900m, memory: 3584Mi}
    pricePerHour: 0.03
nodeGroups:
  - {id: web, instanceType: small, zone: a, minSize: 0, maxSize: 5, labels: {example.com/tier: web}}
";

#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<BTreeSet<String>>>);

impl Calls {
    fn add(&self, call: String) {
        self.0.lock().unwrap().insert(call);
    }

    pub fn distinct(&self) -> Vec<String> {
        self.0.lock().unwrap().iter().cloned().collect()
    }
}

pub async fn cluster() -> Cluster {
    let cache = Path::new(PROGRAM)
        .parent()
        .unwrap()
        .with_file_name("tools")
        .join("lab");
    let programs = Installer::new(cache).pinned_control_plane().await.unwrap();
    Cluster::start(&programs, None).await.unwrap()
}

/// The bare provider.
pub struct Bare {
    provider: Arc<bare_provider::Provider>,
    pub address: String,
    pub calls: Calls,
}

impl Bare {
    pub async fn start(tls: Option<ServerTlsConfig>) -> Self {
        let provider = Arc::new(bare_provider::Provider::from_yaml(CONFIG).unwrap());
        let mut bare = Self {
            provider,
            address: String::new(),
            calls: Calls::default(),
        };
        (bare.address, bare.calls) = bare.recorded_port(tls).await;
        bare
    }

    /// Adds running machines, and returns their IDs.
    pub async fn add(&self, count: usize) -> Vec<String> {
        let machines = self.provider.cloud().create("web", "small", count);
        let refresh = tonic::Request::new(RefreshRequest {});
        self.provider.refresh(refresh).await.unwrap();
        machines
    }

    pub async fn recorded_port(&self, tls: Option<ServerTlsConfig>) -> (String, Calls) {
        let calls = Calls::default();
        let log = calls.clone();
        let record = map_request(move |request: Request| {
            log.add(request.uri().path().rsplit('/').next().unwrap().to_owned());
            async { request }
        });
        let routes = Routes::new(CloudProviderServer::from_arc(self.provider.clone()));
        let routes = Routes::from(routes.into_axum_router().layer(record));
        let mut server = Server::builder();
        if let Some(tls) = tls {
            server = server.tls_config(tls).unwrap();
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(
            server
                .add_routes(routes)
                .serve_with_incoming(TcpIncoming::from(listener)),
        );
        (address, calls)
    }
}

/// Stands before the API server, and passes each request on as a read.
pub struct RecordedApi {
    kubeconfig: NamedTempFile,
    pub calls: Calls,
}

impl RecordedApi {
    pub async fn start(cluster: &Cluster) -> Self {
        let calls = Calls::default();
        let (log, client) = (calls.clone(), cluster.client());
        let forward = async move |method: http::Method, uri: http::Uri| {
            log.add(format!("{method} {}", uri.path()));
            let request = http::Request::get(uri).body(Vec::new()).unwrap();
            client.request_text(request).await.unwrap()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        tokio::spawn(axum::serve(listener, Router::new().fallback(forward)).into_future());
        let kubeconfig = NamedTempFile::new().unwrap();
        fs::write(&kubeconfig, config.to_string()).unwrap();
        Self { kubeconfig, calls }
    }
}

/// The server's settings, with a certificate that ends at `expiry`, and the client's flags.
pub fn certificates(folder: &Path, expiry: SystemTime) -> (ServerTlsConfig, Vec<String>) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    let client = params.signed_by(&key, &ca).unwrap();
    params.not_after = expiry.into();
    let server = Identity::from_pem(
        params.signed_by(&key, &ca).unwrap().pem(),
        key.serialize_pem(),
    );

    let files = [
        ("tls-cert", client.pem()),
        ("tls-key", key.serialize_pem()),
        ("tls-ca", ca.pem()),
    ];
    let flags = files.map(|(flag, pem)| {
        fs::write(folder.join(flag), pem).unwrap();
        format!("--{flag}={}", folder.join(flag).display())
    });
    let tls = ServerTlsConfig::new()
        .identity(server)
        .client_ca_root(Certificate::from_pem(ca.pem()));
    (tls, flags.to_vec())
}

pub async fn doctor(api: &RecordedApi, args: &[&str]) -> (i32, Value) {
    let mut command = Command::new(PROGRAM);
    command
        .args(["doctor", "--format=json", "--kubeconfig"])
        .arg(api.kubeconfig.path());
    let output = command.args(args).output().await.unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code().unwrap(), report)
}

pub fn outcome<'a>(report: &'a Value, id: &str) -> &'a Value {
    let rules = report["rules"].as_array().unwrap();
    rules.iter().find(|rule| rule["id"] == id).unwrap()
}
