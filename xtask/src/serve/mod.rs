//! `cargo xtask serve`: serves the last good build, and tells open pages about each new one.

mod watch;

use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use tokio::sync::watch::{Receiver, Sender, channel};
use tower_http::services::{ServeDir, ServeFile};

use self::watch::Watcher;
use crate::book::site::Builder;
use crate::repo::{Repo, has_extension};

#[derive(Clone, Default, Serialize)]
struct Status {
    /// Names the last good build.
    build: String,
    #[serde(skip)]
    site: Option<PathBuf>,
    /// Why the latest build failed, if it did.
    error: Option<String>,
}

pub fn run(repo: &Repo, port: u16) -> Result<()> {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => {
            bail!(
                "port {port} is taken; stop what is using it, or choose another with `cargo xtask serve --port PORT`"
            )
        }
        other => other.with_context(|| format!("cannot listen on port {port}"))?,
    };
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;

    // Not target/book: that is the site to publish, and these pages carry the reload script.
    let folder = repo.path("target/serve").join(address.port().to_string());
    let (sender, status) = channel(Status::default());
    let mut watcher = Watcher::new(repo);
    let mut builder = Builder::new(repo);
    rebuild(&mut builder, &folder, &sender);

    let server = thread::spawn(move || serve(listener, status));
    println!("Serving the book at http://{address}/ (Ctrl-C stops it)");
    while !server.is_finished() {
        if watcher.poll() {
            rebuild(&mut builder, &folder, &sender);
        }
    }
    server
        .join()
        .unwrap_or_else(|_| bail!("the server panicked"))
}

fn rebuild(builder: &mut Builder, folder: &Path, status: &Sender<Status>) {
    let start = Instant::now();
    // Builds alternate between two folders, so that the one being served is always whole.
    let served = status.borrow().site.clone();
    let site = folder.join(if served == Some(folder.join("a")) {
        "b"
    } else {
        "a"
    });
    let build = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_nanos()
        .to_string();
    match builder
        .build(&site)
        .and_then(|()| add_reload_script(&site, &build))
    {
        Ok(()) => {
            status.send_replace(Status {
                build,
                site: Some(site),
                error: None,
            });
            println!("Built the book in {:.1} s", start.elapsed().as_secs_f32());
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            status.send_modify(|status| status.error = Some(format!("{error:#}")));
        }
    }
}

fn add_reload_script(folder: &Path, build: &str) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            add_reload_script(&path, build)?;
        } else if has_extension(&path, "html") {
            let html = fs::read_to_string(&path)?;
            if let Some((page, end)) = html.rsplit_once("</body>") {
                fs::write(&path, format!("{page}{}</body>{end}", reload_script(build)))?;
            }
        }
    }
    Ok(())
}

fn reload_script(build: &str) -> String {
    format!(
        "<script data-build=\"{build}\">{}</script>",
        include_str!("reload.js")
    )
}

#[tokio::main(flavor = "current_thread")]
async fn serve(listener: TcpListener, status: Receiver<Status>) -> Result<()> {
    let routes = Router::new()
        .route("/__status", get(report))
        .fallback(file)
        .with_state(status);
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await?)
}

async fn report(State(status): State<Receiver<Status>>) -> Json<Status> {
    Json(status.borrow().clone())
}

async fn file(State(status): State<Receiver<Status>>, request: Request) -> Response {
    let Some(site) = status.borrow().site.clone() else {
        let page = format!(
            "<!DOCTYPE html><title>The book does not build</title><body>{}</body>",
            reload_script("")
        );
        return (StatusCode::SERVICE_UNAVAILABLE, Html(page)).into_response();
    };
    let mut files = ServeDir::new(&site).not_found_service(ServeFile::new(site.join("404.html")));
    let mut response = match files.try_call(request).await {
        Ok(response) => response.map(Body::new),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    };
    // A cache compares times in whole seconds, and would hide a quick second edit.
    response
        .headers_mut()
        .insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
