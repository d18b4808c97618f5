//! The plain HTTP port: metrics, and probes for a kubelet, which cannot speak mutual TLS.

use std::{convert::Infallible, future::ready, sync::Arc, time::Duration};

use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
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
    let shared = Arc::new((readiness, gauges));
    let mut tasks = BoundedTasks::new(MOST_CONNECTIONS);
    loop {
        let ((stream, _), shared) = (accept(&listener).await, shared.clone());
        let service = service_fn(move |request| {
            ready(Ok::<_, Infallible>(answer(&request, &shared.0, &shared.1)))
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(LARGEST_REQUEST)
            .serve_connection(TokioIo::new(stream), service);
        tasks.spawn(async { drop(timeout(TIME_FOR_A_REQUEST, connection).await) });
    }
}

fn answer(
    request: &Request<Incoming>,
    readiness: &Readiness,
    gauges: &[Gauges],
) -> Response<String> {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return plain(StatusCode::METHOD_NOT_ALLOWED, "only GET\n");
    }
    match request.uri().path() {
        // It says nothing of the cloud, since a restart would not bring a cloud back.
        "/healthz" => plain(StatusCode::OK, "ok\n"),
        "/readyz" if readiness.is_ready() => plain(StatusCode::OK, "ok\n"),
        "/readyz" => plain(StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        "/metrics" => {
            let mut scrape = Scrape::default();
            gauges.iter().for_each(|read| read(&mut scrape));
            match scrape.finish() {
                Ok(text) => plain(StatusCode::OK, text),
                Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
            }
        }
        _ => plain(StatusCode::NOT_FOUND, "try /metrics, /healthz or /readyz\n"),
    }
}

fn plain(status: StatusCode, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let text = HeaderValue::from_static(metrics::CONTENT_TYPE);
    response.headers_mut().insert(CONTENT_TYPE, text);
    response
}
