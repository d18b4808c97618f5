//! A fake of the few calls of a Kubernetes API server that an attached provider makes.
//!
//! Its Nodes never change. Each is as large as a real one, most of which is its list of images.

use std::{collections::HashMap, future::pending, sync::Arc, time::SystemTime};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use parking_lot::Mutex;
use scalewright_proto::externalgrpc::ExternalGrpcNode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinSet};

use crate::{cloud::uuid, cluster::Cluster};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const IMAGES: usize = 25;

/// It serves until it is dropped.
pub struct ApiServer {
    pub kubeconfig: String,
    _serving: JoinSet<std::io::Result<()>>,
}

struct Objects {
    nodes: Vec<ExternalGrpcNode>,
    leases: Mutex<HashMap<String, Value>>,
}

#[derive(Deserialize)]
struct Page {
    limit: Option<usize>,
    #[serde(rename = "continue", default)]
    start: usize,
    #[serde(default)]
    watch: bool,
}

impl ApiServer {
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let nodes = cluster.members().map(|(_, node)| node);
        let objects = Objects {
            nodes: nodes.chain(&cluster.strangers).cloned().collect(),
            leases: Mutex::default(),
        };
        let allowed = json!({"spec": {}, "status": {"allowed": true}});
        let namespace = json!({"metadata": {"uid": uuid(0)}});
        let routes = Router::new()
            .route(
                "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
                post(Json(allowed)),
            )
            .route("/api/v1/namespaces/kube-system", get(Json(namespace)))
            .route("/api/v1/nodes", get(list_nodes))
            .route(LEASES, post(write_lease))
            .route(
                &format!("{LEASES}/{{name}}"),
                get(read_lease).put(write_lease),
            )
            .with_state(Arc::new(objects));
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let server = format!("http://{}", listener.local_addr()?);
        let kubeconfig = json!({
            "current-context": "bench",
            "contexts": [{"name": "bench", "context": {"cluster": "bench"}}],
            "clusters": [{"name": "bench", "cluster": {"server": server}}],
        });
        Ok(Self {
            kubeconfig: kubeconfig.to_string(),
            _serving: JoinSet::from_iter([axum::serve(listener, routes).into_future()]),
        })
    }
}

async fn list_nodes(State(objects): State<Arc<Objects>>, Query(page): Query<Page>) -> Json<Value> {
    if page.watch {
        return pending().await;
    }
    let rest = objects.nodes.iter().enumerate().skip(page.start);
    let items = Vec::from_iter(rest.take(page.limit.unwrap_or(usize::MAX)).map(node));
    let next = Some(page.start + items.len()).filter(|next| *next < objects.nodes.len());
    let metadata = json!({"resourceVersion": "1", "continue": next.map(|it| it.to_string())});
    Json(json!({"metadata": metadata, "items": items}))
}

fn node((index, node): (usize, &ExternalGrpcNode)) -> Value {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let image = |n| {
        let names = [format!("@sha256:{n:064}"), ":v1.2.3".to_owned()];
        json!({"names": names.map(|it| format!("registry.example/app-{n}{it}")), "sizeBytes": 1})
    };
    json!({
        "metadata": {
            "name": node.name,
            "uid": uuid(index),
            "resourceVersion": "123456789",
            "labels": node.labels,
            "annotations": node.annotations,
        },
        "spec": {"providerID": node.provider_id},
        "status": {
            "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now}],
            "images": Vec::from_iter((0..IMAGES).map(image)),
        },
    })
}

async fn read_lease(State(objects): State<Arc<Objects>>, Path(name): Path<String>) -> Response {
    let missing = json!({"status": "Failure", "reason": "NotFound", "code": 404});
    match objects.leases.lock().get(&name) {
        Some(lease) => Json(lease.clone()).into_response(),
        None => (StatusCode::NOT_FOUND, Json(missing)).into_response(),
    }
}

async fn write_lease(
    State(objects): State<Arc<Objects>>,
    Json(mut lease): Json<Value>,
) -> Json<Value> {
    lease["metadata"]["resourceVersion"] = json!("1");
    let name = lease["metadata"]["name"].as_str().unwrap_or_default();
    objects.leases.lock().insert(name.to_owned(), lease.clone());
    Json(lease)
}
