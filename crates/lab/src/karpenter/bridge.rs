//! The bridge, wired to the lab and hurried along.

use std::fs;
use std::path::{self, Path};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use scalewright_client::text::printable;
use tokio::process::Command;
use tokio::time::timeout;

use super::NodeClass;
use super::class::{self, SECRET_NAMESPACE};
use super::objects::{Condition, Kind};
use crate::cluster::START_LIMIT;
use crate::flags::refuse_wiring;
use crate::install::is_executable;
use crate::{Lab, Workload};

pub const NAME: &str = "karpenter-bridge";

/// These keep the bridge inside the lab, so they cannot be overridden.
const WIRING: [&str; 8] = [
    "--bind-address",
    "--kubeconfig",
    "--provider-address",
    "--provider-insecure",
    "--provider-server-name",
    "--provider-tls-ca",
    "--provider-tls-cert",
    "--provider-tls-key",
];

/// Minutes become seconds, wherever Karpenter has a flag for them.
const DEFAULTS: [&str; 8] = [
    "--disable-leader-election",
    "--metrics-port=0",
    "--health-probe-port=0",
    "--batch-max-duration=3s",
    "--class-interval=5s",
    "--orphan-interval=20s",
    "--orphan-grace=20s",
    "--orphan-drain-after=20s",
];

/// Fails if [`Lab::start_karpenter`] would refuse these, so that a caller can find out early.
pub fn check_karpenter(program: &Path, flags: &[String]) -> Result<()> {
    ensure!(
        is_executable(program),
        "the bridge {} is not an executable file",
        program.display()
    );
    refuse_wiring("the bridge", &WIRING, flags)
}

impl Lab {
    /// Starts the Karpenter bridge, or starts it again, and waits until it can launch machines.
    ///
    /// The first call applies the bridge's CRDs, and a NodeClass and a NodePool named `lab`.
    /// `flags` come after the lab's own, and override those that set its pace.
    pub async fn start_karpenter(&self, program: &Path, flags: &[String]) -> Result<()> {
        check_karpenter(program, flags)?;
        let Some(class) = &self.provider.class else {
            bail!("this lab is for Cluster Autoscaler: start one with Provider::for_karpenter");
        };
        if !self.shared.state.lock().karpenter.is_installed {
            self.install(program, class).await?;
            self.shared.state.lock().karpenter.is_installed = true;
        }

        let mut args = self.wiring()?;
        args.extend(DEFAULTS.map(String::from));
        args.push(format!("--secret-namespaces={SECRET_NAMESPACE}"));
        args.extend_from_slice(flags);
        self.cluster().kill(NAME);
        self.shared.state.lock().refreshed = false;
        self.cluster().spawn_client(NAME, program, args)?;

        let pools = Kind::NodePool.api(&self.cluster().client());
        let ready = || async {
            let has_called = self.shared.state.lock().refreshed;
            // Whoever deletes the lab's pool has brought their own.
            let pool = pools.get_opt(class::NAME).await;
            has_called
                && pool
                    .is_ok_and(|pool| pool.is_none_or(|pool| Condition::of(&pool, "Ready").holds()))
        };
        self.wait_until("the NodePool to be ready", START_LIMIT, ready)
            .await
    }

    async fn install(&self, program: &Path, class: &NodeClass) -> Result<()> {
        let cluster = self.cluster();
        let crds = print_crds(program, cluster.folder()).await;
        let crds = crds.with_context(|| format!("{} --print-crds failed", program.display()))?;
        crds.apply(cluster).await?;
        let served = || async {
            for kind in [Kind::NodeClass, Kind::NodePool, Kind::NodeClaim] {
                let api = kind.api(&cluster.client());
                if api.list(&Default::default()).await.is_err() {
                    return false;
                }
            }
            true
        };
        self.wait_until("the bridge's CRDs", START_LIMIT, served)
            .await?;
        class.objects()?.apply(cluster).await
    }

    fn wiring(&self) -> Result<Vec<String>> {
        let mut args = vec![
            "--bind-address=127.0.0.1".to_owned(),
            format!("--provider-address={}", self.provider_address()),
        ];
        let Some(tls) = &self.pass_through.tls else {
            args.push("--provider-insecure".to_owned());
            return Ok(args);
        };
        for (part, pem) in [
            ("cert", &tls.certificate),
            ("key", &tls.key),
            ("ca", &tls.ca),
        ] {
            let file = format!("provider-{part}.pem");
            fs::write(self.cluster().folder().join(&file), pem)?;
            args.push(format!("--provider-tls-{part}={file}"));
        }
        Ok(args)
    }
}

async fn print_crds(program: &Path, home: &Path) -> Result<Workload> {
    let mut command = Command::new(path::absolute(program)?);
    command.arg("--print-crds").current_dir(home);
    command.env_clear().env("HOME", home);
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = timeout(START_LIMIT, output).await??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}: {}",
        output.status,
        printable(complaint.lines().next().unwrap_or("it gave no reason"))
    );
    Workload::parse(&String::from_utf8_lossy(&output.stdout))
}
