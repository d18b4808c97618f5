//! A provider's life: not ready, ready or standing by, and stopping.

use std::{future::pending, time::Duration};

use scalewright_proto::karpenter as pb;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use super::{Provider, Services};
use crate::{
    Result,
    autoscaler::{Refresher, dead_nodes::DeadNodes, service::Service},
    metrics,
    server::{Ports, Readiness, Security, Server},
};

/// With 5 s for calls and 2 s for the Lease, this stays under the 30 s that Kubernetes gives a pod.
const TIME_FOR_WRITES: Duration = Duration::from_secs(20);
/// For the single machines beside a cloud's own groups, which no other list shows.
const STRAY_INTERVAL: Duration = Duration::from_secs(10 * 60);

impl Provider {
    pub(super) async fn serve_loaded(
        &self,
        services: Services,
        ports: Ports,
        security: Security,
        shutdown: impl Future<Output = ()>,
    ) -> Result<()> {
        let server = server(&services, ports, security);
        let readiness = server.readiness();
        let (stop_work, work_done) = (CancellationToken::new(), CancellationToken::new());
        // Workers outlive the calls, so that a delete accepted at the last moment is still sent.
        let last_writes = async {
            stop_work.cancel();
            let writes = async {
                if let Some(karpenter) = &services.karpenter {
                    karpenter.finish().await;
                }
                work_done.cancelled().await;
            };
            if timeout(TIME_FOR_WRITES, writes).await.is_ok() {
                info!("stopped");
            } else {
                warn!(
                    "stopped with writes unfinished; the next start finds every machine by its tags"
                );
            }
        };
        let work = async {
            self.work(&services, &readiness, &stop_work, &work_done)
                .await?;
            work_done.cancel();
            pending().await
        };
        let result = tokio::select! {
            // The server first, so that "ready" is never logged before the address.
            biased;
            served = server.serve_then(shutdown, last_writes) => served,
            failure = work => failure,
        };
        services.cluster.release().await;
        result
    }

    /// Once attached, it returns only on failure: the Lease is needed until the last write.
    async fn work(
        &self,
        services: &Services,
        readiness: &Readiness,
        stop: &CancellationToken,
        groups_done: &CancellationToken,
    ) -> Result<()> {
        let cluster = &services.cluster;
        let removes_nodes = self.removes_dead_nodes(services);
        let attach = cluster.start(removes_nodes);
        let Some(watch) = readiness.stopping().run_until_cancelled(attach).await else {
            return Ok(());
        };
        let watch = watch?;
        match services.version().joins.check_permissions(cluster).await {
            // An API server that has just gone down must not stop the provider.
            Err(error) if error.kind().is_retried() => {}
            checked => checked?,
        }
        let dead_nodes = async {
            let parts = services
                .refresher
                .clone()
                .zip(services.group_machines.clone());
            if let Some((refresher, cloud)) = parts.filter(|_| !self.keeps_dead_nodes) {
                // A reload may bring the first group.
                while !removes_nodes && !refresher.backend.can_have_groups() {
                    sleep(refresher.backend.pacing().list_interval).await;
                }
                DeadNodes::new(refresher, cloud).run().await;
            }
        };
        let upkeep = async {
            tokio::join!(
                cluster.follow(watch),
                dead_nodes,
                self.find_strays(services)
            );
        };
        let groups = async {
            run_groups(services, readiness, stop).await?;
            groups_done.cancel();
            pending().await
        };
        tokio::select! {
            biased;
            () = upkeep => Ok(()),
            failure = groups => failure,
        }
    }

    pub(super) fn removes_dead_nodes(&self, services: &Services) -> bool {
        !self.keeps_dead_nodes
            && services.cluster.api().is_some()
            && services.can_remove_dead_nodes()
    }

    async fn find_strays(&self, services: &Services) {
        while services.group_machines.is_none() {
            let list = async {
                match self.inventory(services).await? {
                    Some(cloud) => cloud.list().await.map(|list| list.items),
                    None => Ok(Vec::new()),
                }
            };
            match list.await {
                Ok(machines) => services.cluster.report_strays("", &machines, &|_| false),
                // An account that only resizes groups may have no permission for it.
                Err(error) => debug!("not looking for stray machines: {error}"),
            }
            sleep(STRAY_INTERVAL).await;
        }
    }
}

fn server(services: &Services, ports: Ports, security: Security) -> Server {
    let is_local = (ports.grpc.local_addr()).is_ok_and(|address| address.ip().is_loopback());
    if security.0.is_none() && !is_local {
        warn!("anyone who can reach this port can delete machines");
    }
    let mut server = Server::new(ports, security);
    let (refresher, reloader) = (services.refresher.clone(), services.reloader.clone());
    if let Some(refresher) = refresher.clone() {
        let service = Service::server(refresher);
        server = server.add(service, scalewright_proto::FILE_DESCRIPTOR_SET);
    }
    if let Some(karpenter) = services.karpenter.clone() {
        let name = pb::provider_server::SERVICE_NAME;
        let add = |all| karpenter.add_to(all, reloader.clone());
        server = server.add_with(name, pb::FILE_DESCRIPTOR_SET, add);
    }
    let cluster = services.cluster.clone();
    server.gauges(move |scrape| {
        scrape.set(&metrics::CONFIG_OK, &[], reloader.is_ok());
        refresher
            .iter()
            .for_each(|refresher| refresher.measure(scrape));
        cluster.measure(scrape);
    })
}

/// Returns when the groups' last writes are done.
async fn run_groups(
    services: &Services,
    readiness: &Readiness,
    stop: &CancellationToken,
) -> Result<()> {
    let mut ready = "ready, for Karpenter alone";
    if let Some(refresher) = &services.refresher {
        let Some(started) = readiness
            .stopping()
            .run_until_cancelled(refresher.start())
            .await
        else {
            return Ok(());
        };
        started?;
        // Only a warning: the token may come later, and deletes do not need it.
        if let Err(error) = services
            .version()
            .joins
            .check(&services.cluster, false)
            .await
        {
            warn!("{error}");
        }
        ready = "ready";
    }
    tokio::select! {
        biased;
        () = report_readiness(services, readiness, ready) => {}
        () = run_refresher(services.refresher.as_deref(), stop) => {}
    }
    Ok(())
}

async fn run_refresher(refresher: Option<&Refresher>, stop: &CancellationToken) {
    match refresher {
        Some(refresher) => refresher.run(stop).await,
        None => stop.cancelled().await,
    }
}

/// A standby is not ready, so that a Service sends it no calls.
async fn report_readiness(services: &Services, readiness: &Readiness, ready: &str) {
    let cluster = &services.cluster;
    loop {
        cluster.until_on_duty_is(true).await;
        readiness.set(true).await;
        info!("{ready}");
        (services.refresher.iter()).for_each(|refresher| refresher.report_interrupted_deletes());
        cluster.until_on_duty_is(false).await;
        readiness.set(false).await;
    }
}
