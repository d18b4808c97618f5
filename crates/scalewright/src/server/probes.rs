//! The plain HTTP port: metrics, and probes for a kubelet, which cannot speak mutual TLS.

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use hyper::server::conn::http1;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use tokio::{net::TcpListener, time::timeout};

use super::{
    Gauges, Readiness,
    bounded_tasks::{BoundedTasks, accept},
};
use crate::metrics::{self, Scrape};

const MOST_CONNECTIONS: usize = 64;
const TIME_FOR_A_REQUEST: Duration = Duration::from_secs(10);
const LARGEST_REQUEST: usize = 16 << 10;

pub(super) async fn serve(listener: TcpListener, readiness: Readiness, gauges: Vec<Gauges>) {
    let routes = Router::new()
        // It says nothing of the cloud, since a restart would not bring a cloud back.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready).with_state(readiness))
        .route("/metrics", get(scrape).with_state(Arc::new(gauges)))
        .fallback((StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"));
    // Not `axum::serve`, which bounds neither the connections nor their time.
    let mut connections = BoundedTasks::new(MOST_CONNECTIONS);
    loop {
        let (stream, _) = accept(&listener).await;
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(LARGEST_REQUEST)
            .serve_connection(
                TokioIo::new(stream),
                TowerToHyperService::new(routes.clone()),
            );
        connections.spawn(async { drop(timeout(TIME_FOR_A_REQUEST, connection).await) });
    }
}

async fn ready(State(readiness): State<Readiness>) -> impl IntoResponse {
    if readiness.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

async fn scrape(State(gauges): State<Arc<Vec<Gauges>>>) -> impl IntoResponse {
    let mut scrape = Scrape::default();
    gauges.iter().for_each(|read| read(&mut scrape));
    match scrape.finish() {
        Ok(text) => Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text)),
        Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}
