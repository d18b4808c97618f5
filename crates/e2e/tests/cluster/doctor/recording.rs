//! A provider and an API server that record every request.

use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};

use axum::{Router, extract::Request, http, middleware::map_request};
use scalewright_lab::Cluster;
use scalewright_proto::externalgrpc::RefreshRequest;
use scalewright_proto::externalgrpc::cloud_provider_server::{CloudProvider, CloudProviderServer};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tonic::service::Routes;
use tonic::transport::{Server, ServerTlsConfig, server::TcpIncoming};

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

/// A proxy before the API server, which passes each request on as a read.
pub struct RecordedApi {
    pub kubeconfig: NamedTempFile,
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
