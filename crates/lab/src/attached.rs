//! A provider that the lab starts itself, so that it can be given the lab's cluster.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams};
use scalewright_client::Secrets;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};
use tonic::Code;

use crate::cluster::START_LIMIT;
use crate::provider::has_code;
use crate::state::TICK;
use crate::{Cluster, Lab, Provider, karpenter};

/// How the name of a provider's Lease begins, if the provider is built on the kit.
const LEASE_PREFIX: &str = "scalewright-";
/// A provider may take its Lease only after its first call.
const LEASE_GRACE: Duration = Duration::from_secs(3);

impl Lab {
    /// The Lease that a provider on the kit holds for this autoscaler, which shows that it is attached.
    pub async fn provider_lease(&self) -> Result<Option<String>> {
        let leases = Api::<Lease>::namespaced(self.cluster().client(), "kube-system");
        let suffix = format!("-{}", self.provider.autoscaler_name());
        let start = Instant::now();
        loop {
            let listed = leases.list(&ListParams::default()).await?;
            let mut held = listed.into_iter().filter_map(|lease| {
                lease.spec?.holder_identity?;
                lease.metadata.name
            });
            match held.find(|name| name.starts_with(LEASE_PREFIX) && name.ends_with(&suffix)) {
                None if start.elapsed() < LEASE_GRACE => sleep(TICK).await,
                found => return Ok(found),
            }
        }
    }
}

impl Provider {
    /// Runs a shell command that serves this provider, and waits until it answers.
    ///
    /// The command has this process's folder and environment, and the path of the cluster's
    /// kubeconfig in `LAB_KUBECONFIG`. No signal to this process's group reaches it, so it is
    /// there for [`Lab::clean_up`](crate::Lab::clean_up). It ends when the cluster does.
    pub async fn start(&self, command: &str, cluster: &Cluster) -> Result<()> {
        self.ensure_absent().await?;
        cluster.spawn_shell("provider", command)?;
        let has_answered = || async {
            let is_starting =
                |error| has_code(&error, Code::Unavailable) || karpenter::may_pass(&error);
            !self.ensure_empty().await.is_err_and(is_starting)
        };
        let what = format!("the provider to answer at {}", self.target.address());
        let waited = cluster.wait_until(&what, START_LIMIT, has_answered).await;
        if let Err(error) = cluster.check() {
            anyhow::bail!(self.hide(&format!("{error:#}")));
        }
        // The provider's own answer says more than that the time ran out.
        match waited {
            Ok(()) => Ok(()),
            Err(_) => self.ensure_empty().await,
        }
    }

    /// Fails if something listens at the address, and would be taken for a provider yet to start.
    pub async fn ensure_absent(&self) -> Result<()> {
        ensure!(
            TcpStream::connect(self.target.address()).await.is_err(),
            "something already listens at {}, so the lab cannot start a provider there",
            self.target.address()
        );
        Ok(())
    }

    fn hide(&self, text: &str) -> String {
        match &self.class {
            Some(class) => Secrets::of(&class.message(String::new())).hide(text),
            None => text.to_owned(),
        }
    }
}
