//! Starts the program in `crates/e2e/cluster-api-controllers`.

use std::{path::PathBuf, sync::LazyLock};

use scalewright_e2e::{LIMIT, workspace};
use scalewright_lab::Cluster;
use serde_json::json;
use tokio::{runtime::Runtime, sync::OnceCell};

use super::infrastructure;
use crate::support::{api::KubeApi, control_plane};

const NAME: &str = "cluster-api-controllers";

/// The administrator's kubeconfig for the control plane that these tests share.
pub async fn shared() -> PathBuf {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static CLUSTER: OnceCell<Cluster> = OnceCell::const_new();
    let begin = || async {
        let cluster = control_plane::start().await;
        start(&cluster).await;
        cluster
    };
    // That runtime outlives each test's own. The future is not `Send`, so it cannot be spawned.
    let started =
        RUNTIME.spawn_blocking(move || RUNTIME.block_on(CLUSTER.get_or_init(begin)).kubeconfig());
    started.await.unwrap()
}

pub async fn start(cluster: &Cluster) {
    let program = workspace::tools().join(NAME);
    assert!(
        program.exists(),
        "{} is not built; run `cargo xtask test --only go-programs`",
        program.display()
    );
    let flags = ["--kubeconfig".into(), cluster.kubeconfig()];
    cluster.spawn(NAME, &program, flags).unwrap();

    // It installs the CRDs, then the webhooks, and then serves them.
    let api = KubeApi(cluster.client());
    let clusters = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/clusters?dryRun=All";
    let invalid = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"name": "invalid"},
        "spec": {"paused": true},
    });
    let validates = || async {
        let answer = api.call("POST", clusters, invalid.clone()).await;
        answer.is_err_and(|error| error.to_string().contains("denied the request"))
    };
    let started = cluster.wait_until("Cluster API's webhooks", LIMIT, validates);
    started.await.unwrap();
    api.install_crds(&infrastructure::definitions()).await;
}
