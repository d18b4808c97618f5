//! What the server answers.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use tokio::sync::watch::Receiver;
use tokio::task::spawn_blocking;
use tower_http::services::{ServeDir, ServeFile};

use super::Status;
use super::deferred::{Deferred, SEARCH_INDEX};
use crate::book::api;

const WAITING_FOR_RUSTDOC: &str = "<!DOCTYPE html><title>API documentation</title>\
    <meta http-equiv=\"refresh\" content=\"2\"><meta name=\"color-scheme\" content=\"light dark\">\
    <p>Rustdoc is running, which takes a few minutes the first time. Other cargo commands in \
    this checkout wait for it. This page follows by itself.";

#[derive(Clone)]
struct Shared {
    status: Receiver<Status>,
    deferred: Arc<Deferred>,
}

struct Failure(anyhow::Error);

#[tokio::main(flavor = "current_thread")]
pub async fn serve(
    listener: TcpListener,
    status: Receiver<Status>,
    deferred: Deferred,
) -> Result<()> {
    let deferred = Arc::new(deferred);
    let routes = Router::new()
        .route("/__status", get(report))
        .route(&format!("/{SEARCH_INDEX}"), get(search_index))
        .route(&format!("/{}/{{*file}}", api::FOLDER), get(api_file))
        .fallback(book_file)
        .layer(map_response(forbid_caching))
        .with_state(Shared { status, deferred });
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
}

async fn report(State(shared): State<Shared>) -> Json<Status> {
    Json(shared.status.borrow().clone())
}

async fn search_index(State(shared): State<Shared>) -> Result<Response, Failure> {
    let build = shared.status.borrow().build.clone();
    let script = spawn_blocking(move || shared.deferred.search_index(build)).await??;
    let kind = [(header::CONTENT_TYPE, "text/javascript; charset=utf-8")];
    Ok((kind, script).into_response())
}

async fn api_file(State(shared): State<Shared>, request: Request) -> Result<Response, Failure> {
    match shared.deferred.api()? {
        Some(site) => file(&site, request).await,
        None => Ok((StatusCode::SERVICE_UNAVAILABLE, Html(WAITING_FOR_RUSTDOC)).into_response()),
    }
}

async fn book_file(State(shared): State<Shared>, request: Request) -> Result<Response, Failure> {
    // Taken before the file is read, so that an old page never carries a new build's name.
    let Status { build, site, .. } = shared.status.borrow().clone();
    let response = match site {
        Some(site) => file(&site, request).await?,
        None => {
            let page = "<!DOCTYPE html><title>The book does not build</title><body></body>";
            (StatusCode::SERVICE_UNAVAILABLE, Html(page)).into_response()
        }
    };
    with_reload_script(response, &build).await
}

async fn file(site: &Path, request: Request) -> Result<Response, Failure> {
    let mut files = ServeDir::new(site).not_found_service(ServeFile::new(site.join("404.html")));
    Ok(files.try_call(request).await?.map(Body::new))
}

async fn with_reload_script(response: Response, build: &str) -> Result<Response, Failure> {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html")) {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let mut html = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await?).into_owned();
    if let Some(end) = html.rfind("</body>") {
        let script = include_str!("reload.js");
        html.insert_str(
            end,
            &format!("<script data-build=\"{build}\">{script}</script>"),
        );
    }
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, html.into()))
}

/// A cache compares times in whole seconds, and would hide a quick second edit.
async fn forbid_caching(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let message = format!("error: {:#}", self.0);
        (StatusCode::INTERNAL_SERVER_ERROR, message).into_response()
    }
}
