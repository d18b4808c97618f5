//! `PROVIDER sidecar`: has the kubelet restart Cluster Autoscaler when its certificate changes.
//!
//! The autoscaler reads its certificate once, and its image has no shell. So this stands in front
//! of its health port, and fails the liveness probe while the files differ from those at its start.
//!
//! No clock is compared. The files at its start are those read just before its port was last seen
//! closed: it listens before it reads them, so a race costs a spare restart and never misses one.

use std::{
    convert::Infallible, future::ready, io::ErrorKind::ConnectionRefused, net::SocketAddr,
    path::PathBuf, process::ExitCode, sync::Arc, time::Duration,
};

use hyper::{Response, StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::sleep,
};
use tracing::{level_filters::LevelFilter, warn};

use super::{ServerFlags, termination};
use crate::{
    Result,
    error::failed,
    server::bounded_tasks::{BoundedTasks, accept},
};

const MOST_CONNECTIONS: usize = 64;
const PAUSE: Duration = Duration::from_millis(100);

const CHANGED: &str = "the certificate files have changed since Cluster Autoscaler started";
const UNKNOWN: &str = "Cluster Autoscaler started before this sidecar, with unknown certificates";
const SILENT: &str = "Cluster Autoscaler is not listening";

/// Have Cluster Autoscaler restarted when its certificate changes
///
/// Passes connections on to its health port, and answers 503 in its place once a watched file has
/// changed, until it has restarted.
#[derive(clap::Args)]
#[command(
    mut_arg("listen", |listen| listen.default_value("127.0.0.1:8085")),
    mut_arg("metrics_listen", |unused| unused.hide(true).conflicts_with("autoscaler"))
)]
pub(super) struct SidecarCommand {
    /// The autoscaler's own --address
    #[arg(long, value_name = "IP:PORT")]
    autoscaler: SocketAddr,
    /// A file that the autoscaler reads only once. May be repeated
    #[arg(long, value_name = "FILE", required = true)]
    watch: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerFlags,
}

type Contents = Vec<Vec<u8>>;

struct Sidecar {
    autoscaler: SocketAddr,
    files: Vec<PathBuf>,
    /// Unknown until the autoscaler's port has been seen closed.
    at_start: watch::Sender<Option<Contents>>,
}

impl SidecarCommand {
    pub fn run(&self) -> ExitCode {
        self.server.run(LevelFilter::INFO, execute(self))
    }
}

async fn execute(flags: &SidecarCommand) -> Result<()> {
    let shutdown = termination()?;
    let sidecar = Arc::new(Sidecar {
        autoscaler: flags.autoscaler,
        files: flags.watch.clone(),
        at_start: watch::Sender::new(None),
    });
    sidecar.read().await?;
    // Before listening, which is the kubelet's sign to start the autoscaler.
    sidecar.look().await;
    let listener = flags.server.bind().await?.grpc;
    tokio::select! {
        () = sidecar.follow_restarts() => {}
        () = sidecar.clone().serve(listener) => {}
        () = shutdown => {}
    }
    Ok(())
}

impl Sidecar {
    /// An idle connection ends with the process, so even the quickest restart is noticed.
    async fn follow_restarts(&self) {
        loop {
            if let Some(mut connection) = self.look().await {
                drop(copy(&mut connection, &mut sink()).await);
                // At once, and not after the pause, by when the next process may be listening.
                self.look().await;
            }
            sleep(PAUSE).await;
        }
    }

    /// Connects to the autoscaler. If it is not running, notes the files that it will start with.
    async fn look(&self) -> Option<TcpStream> {
        let files = self.read().await.ok();
        let connection = TcpStream::connect(self.autoscaler).await;
        let is_closed = matches!(&connection, Err(error) if error.kind() == ConnectionRefused);
        if is_closed && files.is_some() {
            self.at_start.send_replace(files);
        }
        connection.ok()
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) {
        let mut tasks = BoundedTasks::new(MOST_CONNECTIONS);
        loop {
            let ((mut caller, _), sidecar) = (accept(&listener).await, self.clone());
            tasks.spawn(async move {
                match sidecar.connect_if_current().await {
                    Ok(mut to) => drop(copy_bidirectional(&mut caller, &mut to).await),
                    Err(reason) => refuse(caller, reason).await,
                }
            });
        }
    }

    async fn connect_if_current(&self) -> Result<TcpStream, &'static str> {
        let connection = self.look().await.ok_or(SILENT)?;
        let files = self.read().await;
        match (files, &*self.at_start.borrow()) {
            (Ok(_), None) => Err(UNKNOWN),
            (Ok(now), Some(at_start)) if now != *at_start => Err(CHANGED),
            (Ok(_), Some(_)) => Ok(connection),
            (Err(error), _) => {
                warn!("{error}; the autoscaler is left running, as it could not start again");
                Ok(connection)
            }
        }
    }

    async fn read(&self) -> Result<Contents> {
        let mut contents = Vec::new();
        for file in &self.files {
            let content = tokio::fs::read(file).await;
            let unreadable = |error| failed(&format!("cannot read {}", file.display()), &error);
            contents.push(content.map_err(unreadable)?);
        }
        Ok(contents)
    }
}

async fn refuse(caller: TcpStream, reason: &'static str) {
    let service = service_fn(move |_| {
        warn!("answering 503: {reason}");
        let mut response = Response::new(format!("{reason}\n"));
        *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        ready(Ok::<_, Infallible>(response))
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .serve_connection(TokioIo::new(caller), service);
    drop(connection.await);
}
