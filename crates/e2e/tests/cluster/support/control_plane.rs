//! A control plane, for one test or for many.

use std::{path::PathBuf, sync::LazyLock};

use scalewright_e2e::{LIMIT, workspace};
use scalewright_lab::{Cluster, ControlPlane, Lab, Provider};
use tokio::{runtime::Runtime, sync::OnceCell};

/// Downloads them on first use.
pub async fn programs() -> ControlPlane {
    let installer = workspace::installer();
    installer.pinned_control_plane().await.unwrap()
}

/// For a test that counts Nodes, runs an autoscaler, takes a Lease or kills a program.
pub async fn start() -> Cluster {
    Cluster::start(&programs().await, None).await.unwrap()
}

/// The administrator's kubeconfig for the one cluster that all other tests share. That cluster
/// outlives each test's runtime, and ends with the process.
pub async fn shared() -> PathBuf {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
    let started = RUNTIME.spawn(async { CLUSTER.get_or_init(start).await.kubeconfig() });
    started.await.unwrap()
}

/// A lab of its own around the provider at that address.
pub async fn lab(provider: &str) -> Lab {
    lab_in(start().await, Provider::new(provider, None).unwrap()).await
}

pub async fn lab_in(cluster: Cluster, provider: Provider) -> Lab {
    let lab = Lab::start(cluster, provider, |entry| println!("{entry}"));
    lab.await.unwrap()
}

/// A failure comes with the lab's explanation.
pub async fn wait_in(lab: &Lab, what: &str, holds: impl AsyncFn() -> bool) {
    lab.wait_until(what, LIMIT, || holds()).await.unwrap();
}
