//! The I/O: connections, waits, and hanging up.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Json, Router};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::http::{Body, Reply, Request};
use crate::world::{Call, World};
use crate::{Write, control};

/// A paused Tokio clock jumps to the next timer whenever all tasks wait, even for a socket. With
/// no nearer timer, that would be the client's timeout, and every request would time out.
const PACE: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_secs(120);
const POLL_STEP: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn new(world: World) -> Self {
        Self(Arc::new(Mutex::new(world)))
    }

    /// The world as of this moment.
    pub fn now(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        world.catch_up();
        world
    }
}

#[derive(Clone)]
struct FromLoopback(bool);

/// Where a listener reports the writes that reach it, if anywhere.
type WriteLog = Option<UnboundedSender<Write>>;

#[derive(Clone)]
struct HangUp;

/// Serves until dropped, and then closes every connection. `axum::serve` would leave them open,
/// and cannot hang up on a request.
pub(crate) async fn run(listener: TcpListener, world: Shared, write_log: WriteLog) {
    let router = Router::new()
        .nest("/_sim", control::router())
        .fallback(cloud_api)
        .layer(Extension(write_log))
        .with_state(world);
    let mut tasks = JoinSet::new();
    tasks.spawn(async {
        loop {
            sleep(PACE).await;
        }
    });
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let from_loopback = FromLoopback(peer.ip().to_canonical().is_loopback());
                tasks.spawn(serve_connection(stream, router.clone(), from_loopback));
            }
            // Out of file descriptors, most likely: wait for a connection to close.
            Err(_) => sleep(PACE).await,
        }
        while tasks.try_join_next().is_some() {}
    }
}

async fn serve_connection(stream: TcpStream, router: Router, from_loopback: FromLoopback) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(from_loopback.clone());
        let response = router.call(request);
        async {
            let Ok(response) = response.await;
            match response.extensions().get::<HangUp>() {
                Some(_) => Err(io::Error::from(io::ErrorKind::ConnectionAborted)),
                None => Ok(response),
            }
        }
    });
    // Errors here are a client that went away, or our own hanging up.
    let _ = stream.set_nodelay(true);
    let _ = http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

async fn cloud_api(
    State(world): State<Shared>,
    Extension(FromLoopback(from_loopback)): Extension<FromLoopback>,
    Extension(write_log): Extension<WriteLog>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    if let Some(response) = control::not_found(uri.path()) {
        return response;
    }
    let request = Request::new(method, &uri, headers, body, from_loopback);
    if let Some(write_log) = write_log
        && let Some(write) = world.now().as_write(&request)
    {
        // It fails only once the entrance is closed.
        let _ = write_log.send(write);
    }
    let (admitted, delay) = world.now().receive(&request);
    let (Ok(reply) | Err(reply)) = match admitted {
        Ok(call) => {
            long_poll(&world, &call).await;
            world.now().serve(&call)
        }
        Err(refusal) => Err(refusal),
    };
    let reply = world.now().finish(&request, reply);
    let delay = delay + reply.delay;
    if !delay.is_zero() {
        sleep(delay).await;
    }
    respond(reply)
}

async fn long_poll(world: &Shared, call: &Call<'_>) {
    let deadline = world.now().context.now + LONGEST_POLL;
    let blocks = || {
        let world = world.now();
        world.context.now < deadline && world.blocks(call)
    };
    while blocks() {
        sleep(POLL_STEP).await;
    }
}

fn respond(reply: Reply) -> Response {
    let mut response = match reply.body {
        Body::Empty => [("content-type", "application/json")].into_response(),
        Body::Json(body) => Json(body).into_response(),
        Body::Html(body) => Html(body).into_response(),
        Body::HangUp => Extension(HangUp).into_response(),
    };
    *response.status_mut() =
        StatusCode::from_u16(reply.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    for (name, value) in reply.headers {
        if let Ok(value) = HeaderValue::try_from(value) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}
