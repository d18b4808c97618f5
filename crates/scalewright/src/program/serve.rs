//! A provider's life: not ready, ready, and stopping.

use std::{sync::Arc, time::Duration};

use scalewright_proto::karpenter as pb;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{Ports, Security, Server, Services, server::Readiness};
use crate::{Result, autoscaler::Service, groups::Core, metrics};

/// With the server's 5 s for calls, this stays under the 30 s that Kubernetes gives a pod.
const TIME_FOR_WRITES: Duration = Duration::from_secs(20);

pub(super) async fn serve(
    services: Services,
    ports: Ports,
    security: Security,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let (core, karpenter) = (services.core, services.karpenter);
    let is_local = (ports.grpc.local_addr()).is_ok_and(|address| address.ip().is_loopback());
    if security.0.is_none() && !is_local {
        warn!("anyone who can reach this port can delete machines");
    }
    let mut server = Server::new(ports, security);
    if let Some(core) = core.clone() {
        let service = Service::server(core);
        server = server.add(service, scalewright_proto::FILE_DESCRIPTOR_SET);
    }
    if let Some(karpenter) = karpenter.clone() {
        let name = pb::provider_server::SERVICE_NAME;
        server = server.add_with(name, pb::FILE_DESCRIPTOR_SET, |all| karpenter.add_to(all));
    }
    let measured = (core.clone(), karpenter.clone());
    let server = server.gauges(move |scrape| {
        let (core, karpenter) = &measured;
        let config_ok = core.as_ref().is_none_or(|core| core.config_ok())
            && karpenter.as_ref().is_none_or(|it| it.config_ok());
        scrape.set(&metrics::CONFIG_OK, &[], config_ok);
        core.iter().for_each(|core| core.measure(scrape));
    });

    let readiness = server.readiness();
    let (stop_work, work_done) = (CancellationToken::new(), CancellationToken::new());
    let failure = async {
        if let Err(error) = work(core, &readiness, &stop_work).await {
            return error;
        }
        work_done.cancel();
        std::future::pending().await
    };
    // Workers outlive the calls, so that a delete accepted at the last moment is still sent.
    let last_writes = async {
        stop_work.cancel();
        let writes = async {
            if let Some(karpenter) = karpenter {
                karpenter.finish().await;
            }
            work_done.cancelled().await;
        };
        if timeout(TIME_FOR_WRITES, writes).await.is_ok() {
            info!("stopped");
        } else {
            warn!(
                "stopped with writes unfinished; the next start finds every machine by its marks"
            );
        }
    };
    tokio::select! {
        // The server first, so that "ready" is never logged before the address.
        biased;
        served = server.serve_then(shutdown, last_writes) => served,
        error = failure => Err(error),
    }
}

async fn work(
    core: Option<Arc<Core>>,
    readiness: &Readiness,
    stop: &CancellationToken,
) -> Result<()> {
    let Some(core) = core else {
        readiness.set(true).await;
        info!("ready, for Karpenter alone");
        return Ok(());
    };
    let Some(started) = readiness.stopping().run_until_cancelled(core.start()).await else {
        return Ok(());
    };
    started?;
    // Only a warning: the token may come later, and deletes do not need it.
    if let Err(error) = core.fleet.check_launches().await {
        warn!("{error}");
    }
    readiness.set(true).await;
    info!("ready");
    core.run(stop).await;
    Ok(())
}
