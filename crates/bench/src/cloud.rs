//! A fake of the few calls of cloudscale.ch's API that an autoscaling provider makes.
//!
//! It answers at once, and with the fewest fields that will do.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use anyhow::Result;
use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::{Method, StatusCode, header::CONTENT_TYPE},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
    serve::ListenerExt,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{Semaphore, oneshot, watch},
};

use crate::cluster::{Cluster, NAME};

const SERVERS: &str = "/v1/servers";

/// It runs on a thread of its own, so that it never delays the client, until it is dropped.
pub struct Cloud {
    pub url: String,
    shared: Arc<Shared>,
    _alive: oneshot::Sender<()>,
}

struct Shared {
    /// Each server's JSON, by UUID.
    servers: Mutex<BTreeMap<String, String>>,
    made: AtomicUsize,
    answered: AtomicUsize,
    hanging: watch::Sender<bool>,
    held: AtomicUsize,
    /// Lists wait for a permit, unless this is closed.
    list_permits: Semaphore,
    lists_asked: AtomicUsize,
    lists_allowed: AtomicUsize,
}

impl Cloud {
    /// With `ration_lists`, every list after the first waits for [`Self::allow_list`].
    pub fn start(cluster: &Cluster, ration_lists: bool) -> Result<Self> {
        let shared = Arc::new(Shared {
            servers: Mutex::default(),
            made: AtomicUsize::new(0),
            answered: AtomicUsize::new(0),
            hanging: watch::Sender::new(false),
            held: AtomicUsize::new(0),
            list_permits: Semaphore::new(1),
            lists_asked: AtomicUsize::new(0),
            lists_allowed: AtomicUsize::new(1),
        });
        if !ration_lists {
            shared.list_permits.close();
        }
        for (group, node) in cluster.members() {
            let tags = json!({
                "k8s-autoscaler-group": group,
                "scalewright-cluster": NAME,
                "scalewright-owner": "cluster-autoscaler",
                "scalewright-group": group,
            });
            shared.add(&json!({"name": node.name, "tags": tags}));
        }

        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new()
            .route("/v1/flavors", get(flavors))
            .route(SERVERS, get(list).post(create))
            .route("/v1/servers/{uuid}", get(read).delete(delete))
            .layer(middleware::from_fn_with_state(shared.clone(), admit))
            .with_state(shared.clone());
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)))
        };
        let (_alive, dropped) = oneshot::channel();
        std::thread::spawn(move || {
            runtime.spawn(axum::serve(listener, routes).into_future());
            let _ = runtime.block_on(dropped);
        });
        Ok(Self {
            url,
            shared,
            _alive,
        })
    }

    pub fn machines(&self) -> usize {
        self.shared.servers.lock().len()
    }

    pub fn requests_answered(&self) -> usize {
        self.shared.answered.load(SeqCst)
    }

    /// While it hangs, it takes requests and answers none.
    pub fn hang(&self, hanging: bool) {
        self.shared.hanging.send_replace(hanging);
    }

    pub fn requests_held(&self) -> usize {
        self.shared.held.load(SeqCst)
    }

    pub fn allow_list(&self) {
        self.shared.lists_allowed.fetch_add(1, SeqCst);
        self.shared.list_permits.add_permits(1);
    }

    /// Whether the provider has finished with the lists that it was allowed, and wants another.
    pub fn list_is_waiting(&self) -> bool {
        self.shared.lists_asked.load(SeqCst) > self.shared.lists_allowed.load(SeqCst)
    }
}

/// The UUID of the server that was made after `earlier` others.
pub fn uuid(earlier: usize) -> String {
    format!("00000000-0000-4000-8000-{earlier:012}")
}

impl Shared {
    fn add(&self, order: &Value) -> String {
        let uuid = uuid(self.made.fetch_add(1, SeqCst));
        let (name, tags) = (&order["name"], &order["tags"]);
        let server = json!({"uuid": uuid, "name": name, "status": "running", "tags": tags});
        self.servers.lock().insert(uuid, server.to_string());
        server.to_string()
    }
}

async fn admit(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    if request.method() == Method::GET && request.uri().path() == SERVERS {
        shared.lists_asked.fetch_add(1, SeqCst);
        if let Ok(permit) = shared.list_permits.acquire().await {
            permit.forget();
        }
    }
    if *shared.hanging.borrow() {
        shared.held.fetch_add(1, SeqCst);
        let _ = shared.hanging.subscribe().wait_for(|hangs| !hangs).await;
        shared.held.fetch_sub(1, SeqCst);
    }
    shared.answered.fetch_add(1, SeqCst);
    next.run(request).await
}

async fn flavors() -> Json<Value> {
    Json(json!([{"slug": "small", "name": "small", "vcpu_count": 2, "memory_gb": 4}]))
}

async fn list(State(shared): State<Arc<Shared>>) -> Response {
    let servers = shared.servers.lock();
    let all = Vec::from_iter(servers.values().map(String::as_str)).join(",");
    answer(Some(format!("[{all}]")))
}

async fn create(State(shared): State<Arc<Shared>>, Json(order): Json<Value>) -> Response {
    answer(Some(shared.add(&order)))
}

async fn read(State(shared): State<Arc<Shared>>, Path(uuid): Path<String>) -> Response {
    answer(shared.servers.lock().get(&uuid).cloned())
}

async fn delete(State(shared): State<Arc<Shared>>, Path(uuid): Path<String>) -> Response {
    answer(shared.servers.lock().remove(&uuid))
}

fn answer(json: Option<String>) -> Response {
    match json {
        Some(json) => ([(CONTENT_TYPE, "application/json")], json).into_response(),
        None => (StatusCode::NOT_FOUND, Json(json!({"detail": "Not found."}))).into_response(),
    }
}
