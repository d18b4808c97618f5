//! The gRPC server's life: not ready, ready, and stopping.

use std::{pin::pin, sync::Arc, time::Duration};

use scalewright_proto::externalgrpc::cloud_provider_server::SERVICE_NAME;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::transport::{Server, server::TcpIncoming};
use tonic_health::{ServingStatus, server::HealthReporter};
use tracing::{info, warn};

use super::Security;
use crate::{Error, ErrorKind, Result, autoscaler::Service, error::with_causes, groups::Core};

/// Together these stay under the 30 s that Kubernetes gives a pod by default.
const TIME_FOR_CALLS: Duration = Duration::from_secs(5);
const TIME_FOR_WRITES: Duration = Duration::from_secs(20);

pub(super) async fn serve(
    core: Arc<Core>,
    listener: TcpListener,
    security: Security,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let address = listener
        .local_addr()
        .map_err(|error| failed("reading the listener's address", &error))?;
    info!(%address, ?security, "listening");
    let mut server = Server::builder();
    match security.0 {
        Some(tls) => {
            server = server
                .tls_config(tls)
                .map_err(|error| failed("setting up TLS", &error))?
        }
        None if !address.ip().is_loopback() => {
            warn!("anyone who can reach this port can delete machines")
        }
        None => {}
    }

    let (health, health_service) = tonic_health::server::health_reporter();
    report(&health, ServingStatus::NotServing).await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(scalewright_proto::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let no_reflection = |error| failed("setting up reflection", &error);
    let router = server
        .add_service(health_service)
        .add_service(reflection().build_v1().map_err(no_reflection)?)
        .add_service(reflection().build_v1alpha().map_err(no_reflection)?)
        .add_service(Service::server(core.clone()));

    let (stop_calls, stop_work) = (CancellationToken::new(), CancellationToken::new());
    // The autoscaler makes thousands of small calls in a row, and each would wait for Nagle.
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let calls = async {
        let served = router.serve_with_incoming_shutdown(incoming, stop_calls.cancelled());
        let stopped = async {
            shutdown.await;
            info!("stopping: finishing the calls and writes under way");
            report(&health, ServingStatus::NotServing).await;
            stop_calls.cancel();
            // A client that watches health never hangs up.
            sleep(TIME_FOR_CALLS).await;
        };
        tokio::select! {
            result = served => result.map_err(|error| failed("serving", &error)),
            () = stopped => Ok(()),
        }
    };
    let mut work = pin!(async {
        let Some(started) = stop_calls.run_until_cancelled(core.start()).await else {
            stop_work.cancelled().await;
            return Ok(());
        };
        started?;
        // Only a warning: the token may come later, and deletes do not need it.
        if let Err(error) = core.fleet.check_launches().await {
            warn!("{error}");
        }
        report(&health, ServingStatus::Serving).await;
        info!("ready");
        core.run(&stop_work).await;
        Ok(())
    });

    // Workers outlive the calls, so that a delete accepted at the last moment is still sent.
    let served = tokio::select! {
        result = &mut work => return result,
        result = calls => result,
    };
    stop_calls.cancel();
    stop_work.cancel();
    match timeout(TIME_FOR_WRITES, work).await {
        Ok(_) => info!("stopped"),
        Err(_) => {
            warn!("stopped with writes unfinished; the next start finds every machine by its marks")
        }
    }
    served
}

async fn report(health: &HealthReporter, status: ServingStatus) {
    for service in ["", SERVICE_NAME] {
        health.set_service_status(service, status).await;
    }
}

fn failed(doing: &str, error: &dyn std::error::Error) -> Error {
    Error::new(ErrorKind::Other, format!("{doing}: {}", with_causes(error)))
}
