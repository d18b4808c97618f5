//! `cargo xtask serve`: serves the last good build, and tells open pages about each new one.

mod deferred;
mod files;
mod preview;
mod routes;
mod watch;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, bail};

use self::deferred::Deferred;
use self::preview::Preview;
use self::routes::Routes;
use self::watch::Watcher;
use crate::repo::Repo;

#[derive(Clone, Default)]
struct Status {
    /// Names the last good build.
    build: String,
    site: Option<PathBuf>,
    /// Why the latest build failed, if it did.
    error: Option<String>,
}

#[derive(Clone, Default)]
struct SharedStatus(Arc<Mutex<Status>>);

impl SharedStatus {
    fn lock(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
    let address = listener.local_addr()?;

    // Not target/book: that is the site to publish.
    let folder = repo.path("target/serve").join(address.port().to_string());
    let status = SharedStatus::default();
    let mut watcher = Watcher::new(repo);
    let mut preview = Preview::new(repo, folder.clone());
    rebuild(&mut preview, &mut watcher, BTreeSet::new(), &status);

    let deferred = Deferred::new(repo.clone(), folder);
    let routes = Routes::new(status.clone(), deferred);
    let server = thread::spawn(move || routes.serve(listener));
    println!("Serving the book at http://{address}/ (Ctrl-C stops it)");
    while !server.is_finished() {
        let changed = watcher.poll();
        if !changed.is_empty() {
            rebuild(&mut preview, &mut watcher, changed, &status);
        }
    }
    server
        .join()
        .unwrap_or_else(|_| bail!("the server panicked"))
}

fn rebuild(
    preview: &mut Preview,
    watcher: &mut Watcher,
    changed: BTreeSet<PathBuf>,
    status: &SharedStatus,
) {
    let (start, now) = (Instant::now(), SystemTime::now());
    let site = preview.update(changed);
    watcher.follow(preview.included(), now);
    match site {
        Ok(site) => {
            let build = now.duration_since(SystemTime::UNIX_EPOCH);
            *status.lock() = Status {
                build: build.unwrap_or_default().as_nanos().to_string(),
                site: Some(site),
                error: None,
            };
            println!("Built the book in {:.1} s", start.elapsed().as_secs_f32());
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            status.lock().error = Some(format!("{error:#}"));
        }
    }
}
