//! Cluster Autoscaler, wired to the lab and hurried along.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::cluster::START_LIMIT;
use crate::flags::refuse_wiring;
use crate::install::is_executable;
use crate::{Expander, Lab};

pub const NAME: &str = "cluster-autoscaler";

/// These keep the autoscaler inside the lab, so they cannot be overridden.
const WIRING: [&str; 6] = [
    "--kubeconfig=kubeconfig",
    "--kubernetes=",
    "--cloud-provider=externalgrpc",
    "--cloud-config=cloud-config.yaml",
    "--address=127.0.0.1:0",
    "--namespace=kube-system",
];

/// Minutes become seconds. The provision time stays, because a real cloud may need it.
const DEFAULTS: [&str; 14] = [
    "--leader-elect=false",
    "--scan-interval=1s",
    "--kube-client-qps=100",
    "--kube-client-burst=200",
    "--initial-node-group-backoff-duration=30s",
    "--max-node-group-backoff-duration=1m",
    "--scale-down-unneeded-time=3s",
    "--scale-down-delay-after-add=0s",
    "--scale-down-delay-after-delete=0s",
    "--scale-down-delay-after-failure=5s",
    "--unremovable-node-recheck-timeout=1s",
    "--node-delete-delay-after-taint=0s",
    "--max-bulk-soft-taint-count=0",
    "--v=2",
];

/// Fails if [`Lab::start_autoscaler`] would refuse these, so that a caller can find out early.
pub fn check_autoscaler(program: &Path, flags: &[String]) -> Result<()> {
    ensure!(
        is_executable(program),
        "the autoscaler {} is not an executable file",
        program.display()
    );
    refuse_wiring("the autoscaler", &WIRING, flags)
}

impl Lab {
    /// Starts Cluster Autoscaler and waits for its first loop.
    ///
    /// `flags` come after the lab's own, and override those that set its pace.
    pub async fn start_autoscaler(&self, program: &Path, flags: &[String]) -> Result<()> {
        check_autoscaler(program, flags)?;
        ensure!(
            self.provider.class.is_none(),
            "this lab is for Karpenter, so it cannot run Cluster Autoscaler"
        );
        let expander = self.shared.state.lock().expander_flags.clone();
        if !expander.is_empty() {
            Expander::check_flags(flags)?;
        }
        let folder = self.cluster().folder();
        let mut config = json!({"address": self.provider_address().to_string()});
        if let Some(tls) = &self.pass_through.tls {
            for (key, pem) in [
                ("cert", &tls.certificate),
                ("key", &tls.key),
                ("cacert", &tls.ca),
            ] {
                let file = format!("provider-{key}.pem");
                fs::write(folder.join(&file), pem)?;
                config[key] = file.into();
            }
        }
        fs::write(folder.join("cloud-config.yaml"), config.to_string())?;

        self.cluster().kill(NAME);
        self.shared.state.lock().refreshed = false;
        let args = WIRING
            .into_iter()
            .chain(DEFAULTS)
            .chain(expander.iter().chain(flags).map(String::as_str));
        self.cluster().spawn(NAME, program, args)?;
        let looped = || async { self.shared.state.lock().refreshed };
        self.wait_until("the autoscaler's first loop", START_LIMIT, looped)
            .await
    }
}
