//! A gRPC server with all that surrounds the services: TLS, limits, health, reflection, metrics.

mod access;
pub(crate) mod bounded_tasks;
mod calls;
mod certificates;
mod client_trust;
mod connections;
mod expiry;
mod fields;
mod probes;
mod request_limits;
mod security;
mod transport;

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{net::TcpListener, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;
use tonic::{
    body::Body,
    codegen::{Service, http},
    server::NamedService,
    service::Routes,
};
use tonic_health::{ServingStatus, server::HealthReporter};
use tracing::info;

use self::certificates::Certificates;
pub(crate) use self::request_limits::RequestLimits;
pub use self::security::Security;
use self::{calls::Observed, connections::Connections};
use crate::{
    Result,
    error::failed,
    metrics::{self, Scrape},
};

/// How long calls under way get at shutdown. A client that watches health never hangs up.
const TIME_FOR_CALLS: Duration = Duration::from_secs(5);
const MOST_STREAMS: u32 = 512;
/// A peer that vanished would otherwise hold its place among the connections for ever.
const PING_INTERVAL: Duration = Duration::from_secs(60);
/// For a client that states no deadline, and never finishes its request.
const LONGEST_CALL: Duration = Duration::from_secs(15 * 60);

type Gauges = Box<dyn Fn(&mut Scrape) + Send + Sync>;

/// The bound ports of a server.
pub(crate) struct Ports {
    pub grpc: TcpListener,
    pub metrics: Option<TcpListener>,
}

impl From<TcpListener> for Ports {
    fn from(grpc: TcpListener) -> Self {
        Self {
            grpc,
            metrics: None,
        }
    }
}

pub(crate) struct Server {
    ports: Ports,
    security: Security,
    routes: Routes,
    descriptors: Vec<&'static [u8]>,
    limits: RequestLimits,
    gauges: Vec<Gauges>,
    readiness: Readiness,
}

impl Server {
    pub fn new(ports: impl Into<Ports>, security: Security) -> Self {
        let (reporter, health) = tonic_health::server::health_reporter();
        Self {
            ports: ports.into(),
            security,
            routes: Routes::new(health),
            descriptors: vec![tonic_health::pb::FILE_DESCRIPTOR_SET],
            limits: RequestLimits::default(),
            gauges: Vec::new(),
            readiness: Readiness {
                reporter,
                services: Arc::default(),
                ready: Arc::default(),
                stopping: CancellationToken::new(),
            },
        }
    }

    /// `descriptors` is the service's encoded `FileDescriptorSet`, for reflection and metrics.
    pub fn add<S>(self, service: S, descriptors: &'static [u8]) -> Self
    where
        S: Service<http::Request<Body>, Response = http::Response<Body>, Error = Infallible>,
        S: NamedService + Clone + Send + Sync + 'static,
        S::Future: Send + 'static,
    {
        self.add_with(S::NAME, descriptors, |routes| routes.add_service(service))
    }

    /// Like `add`, for a service whose type is hidden.
    pub fn add_with(
        mut self,
        name: &'static str,
        descriptors: &'static [u8],
        add: impl FnOnce(Routes) -> Routes,
    ) -> Self {
        self.routes = add(self.routes);
        self.descriptors.push(descriptors);
        self.readiness.services.lock().push(name);
        self
    }

    pub fn limits(mut self, limits: RequestLimits) -> Self {
        self.limits = limits;
        self
    }

    /// Adds gauges, which are read at each scrape.
    pub fn gauges(mut self, read: impl Fn(&mut Scrape) + Send + Sync + 'static) -> Self {
        self.gauges.push(Box::new(read));
        self
    }

    /// The server is not ready until it is told so through this.
    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Serves until `shutdown`, then gives the calls under way a few seconds.
    pub async fn serve(self, shutdown: impl Future<Output = ()>) -> Result<()> {
        self.serve_then(shutdown, async {}).await
    }

    /// Like `serve`, but the metrics port stays open until `last_work` is done too.
    pub async fn serve_then(
        self,
        shutdown: impl Future<Output = ()>,
        last_work: impl Future<Output = ()>,
    ) -> Result<()> {
        let Self {
            ports,
            security,
            routes,
            descriptors,
            limits,
            mut gauges,
            readiness,
        } = self;
        readiness.report().await;
        let routes = with_reflection(routes, &descriptors)?;
        let service = Observed::new(routes, &descriptors, limits);
        info!(address = %address_of(&ports.grpc)?, ?security, "listening");

        let connections = Arc::new(Connections::new(security.0));
        // Dropping the set ends its tasks.
        let mut tasks = JoinSet::new();
        tasks.spawn(connections.clone().follow_certificates());
        if let Some(listener) = ports.metrics {
            info!(at = %address_of(&listener)?, "serving metrics and probes");
            let (connections, ready) = (connections.clone(), readiness.clone());
            gauges.push(Box::new(move |scrape| {
                scrape.set(&metrics::READY, &[], ready.is_ready());
                connections.measure(scrape);
            }));
            tasks.spawn(probes::serve(listener, readiness.clone(), gauges));
        }

        let served = tonic::transport::Server::builder()
            .max_concurrent_streams(MOST_STREAMS)
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .timeout(LONGEST_CALL)
            .serve_with_incoming_shutdown(
                service,
                connections.incoming(ports.grpc),
                readiness.stopping.cancelled(),
            );
        let stopped = async {
            shutdown.await;
            info!("stopping: finishing the work under way");
            readiness.stopping.cancel();
            readiness.report().await;
            sleep(TIME_FOR_CALLS).await;
        };
        let result = tokio::select! {
            result = served => result.map_err(|error| failed("serving", &error)),
            () = stopped => Ok(()),
        };
        last_work.await;
        result
    }
}

/// What gRPC health and `/readyz` say.
#[derive(Clone)]
pub(crate) struct Readiness {
    reporter: HealthReporter,
    services: Arc<parking_lot::Mutex<Vec<&'static str>>>,
    ready: Arc<AtomicBool>,
    stopping: CancellationToken,
}

impl Readiness {
    pub async fn set(&self, ready: bool) {
        self.ready.store(ready, Ordering::Relaxed);
        self.report().await;
    }

    /// Cancelled when shutdown begins.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed) && !self.stopping.is_cancelled()
    }

    async fn report(&self) {
        let services = self.services.lock().clone();
        for service in services.into_iter().chain([""]) {
            let status = if self.is_ready() {
                ServingStatus::Serving
            } else {
                ServingStatus::NotServing
            };
            self.reporter.set_service_status(service, status).await;
        }
    }
}

fn with_reflection(routes: Routes, descriptors: &[&'static [u8]]) -> Result<Routes> {
    let reflection = || {
        let builder = tonic_reflection::server::Builder::configure();
        descriptors.iter().fold(builder, |builder, descriptors| {
            builder.register_encoded_file_descriptor_set(descriptors)
        })
    };
    let no_reflection = |error| failed("setting up reflection", &error);
    Ok(routes
        .add_service(reflection().build_v1().map_err(no_reflection)?)
        .add_service(reflection().build_v1alpha().map_err(no_reflection)?)
        .prepare())
}

fn address_of(listener: &TcpListener) -> Result<std::net::SocketAddr> {
    let address = listener.local_addr();
    address.map_err(|error| failed("reading the listener's address", &error))
}
