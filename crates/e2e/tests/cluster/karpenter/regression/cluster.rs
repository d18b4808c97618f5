//! A lab as the suite expects it: no pool, no class, and Karpenter's optional features on.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;

use scalewright_e2e::{Process, workspace};
use scalewright_lab::{Cluster, Lab, NodeClass, Provider, Workload};
use serde_json::{Value, json};
use tokio::process::Command;

use super::shares::Share;
use super::suite::{self, Spec, Suite};
use crate::karpenter::bridge::races_of_ours;
use crate::karpenter::objects::{CAPACITY_TYPE, INSTANCE_TYPE, class, pool};
use crate::support::api::{CLASSES, KubeApi, POOLS};
use crate::support::{control_plane, programs};

const CONFIG: &str = "crates/e2e/tests/cluster/karpenter/regression/provider.yaml";
const BUFFER_CRD: &str = "pkg/apis/crds/autoscaling.x-k8s.io_capacitybuffers.yaml";
const GATES: &str = "--feature-gates=StaticCapacity=true,CapacityBuffer=true,NodeOverlay=true";

pub struct RegressionLab {
    lab: Lab,
    logs: PathBuf,
    _provider: Process,
}

impl RegressionLab {
    pub async fn start(share: Share, suite: &Suite) -> Self {
        let logs = suite::folder().join(format!("{share:?}"));
        if logs.exists() {
            fs::remove_dir_all(&logs).unwrap();
        }
        fs::create_dir_all(&logs).unwrap();
        let config = logs.join("provider.yaml");
        fs::write(&config, provider_config(share)).unwrap();
        let (process, address) = programs::provider("in-memory", &config).await;
        let provider = Provider::new(&address, None).unwrap();
        let provider = provider.for_karpenter(NodeClass::default());
        let cluster = Cluster::start(&control_plane::programs().await, Some(&logs)).await;
        let lab = Lab::start(cluster.unwrap(), provider, |_| {})
            .await
            .unwrap();

        let crd = fs::read_to_string(suite.source.join(BUFFER_CRD)).unwrap();
        apply(&lab, &crd).await;
        let bridge = bridge_with_example_rbac(&lab).await;
        let flags = [GATES.to_owned()];
        lab.start_karpenter(&bridge, &flags).await.unwrap();

        let api = KubeApi(lab.cluster().client());
        api.delete(POOLS, "lab").await;
        api.delete(CLASSES, "lab").await;
        let is_clean = async || api.list(CLASSES).await.is_empty();
        control_plane::wait_in(&lab, "the lab's class to go", is_clean).await;
        Self {
            lab,
            logs,
            _provider: process,
        }
    }

    pub async fn run(&self, suite: &Suite, share: Share) -> Vec<Spec> {
        for (file, object) in [
            ("class.json", class("default", json!({}))),
            ("pool.json", default_pool(share)),
        ] {
            fs::write(self.logs.join(file), object.to_string()).unwrap();
        }
        let log_path = self.logs.join("suite.log");
        println!("{share:?}: the log is {}", log_path.display());
        let log = File::create(log_path).unwrap();
        let mut command = Command::new(&suite.program);
        command.current_dir(&self.logs).env_clear();
        command.env("KUBECONFIG", self.lab.cluster().kubeconfig());
        command.args(share.flags()).args([
            "--default-nodeclass=class.json",
            "--default-nodepool=pool.json",
            "--ginkgo.json-report=report.json",
            "--ginkgo.no-color",
            "--ginkgo.v",
        ]);
        command.stdin(Stdio::null()).kill_on_drop(true);
        command.stdout(log.try_clone().unwrap()).stderr(log);
        // Its status also counts data races in upstream's helpers, so the report is the judge.
        tokio::select! {
            error = self.lab.run() => panic!("{error:#}"),
            ended = command.status() => ended.unwrap(),
        };
        suite::read_report(&self.logs.join("report.json"))
    }

    /// The suite looks only at the cluster. No machine may be left in the cloud either.
    pub async fn finish(self) {
        assert_eq!(self.lab.stop().await.leftovers.unwrap(), [""; 0]);
        let log = fs::read_to_string(self.logs.join("karpenter-bridge.log")).unwrap();
        assert_eq!(races_of_ours(&log), [""; 0]);
        for sign in ["cannot list resource", "cannot get resource"] {
            assert!(!log.contains(sign), "the bridge's log has `{sign}`");
        }
    }
}

async fn apply(lab: &Lab, manifests: &str) {
    let workload = Workload::parse(manifests).unwrap();
    workload.apply(lab.cluster()).await.unwrap();
}

/// A script that runs the bridge with only the permissions that the examples grant.
async fn bridge_with_example_rbac(lab: &Lab) -> PathBuf {
    let (cluster, api) = (lab.cluster(), KubeApi(lab.cluster().client()));
    let named = |name: &str| json!({"metadata": {"name": name}});
    for namespace in ["karpenter", "team-blue"] {
        api.post("/api/v1/namespaces", named(namespace)).await;
    }
    let accounts = "/api/v1/namespaces/karpenter/serviceaccounts";
    api.post(accounts, named("karpenter-bridge")).await;
    for file in ["rbac.yaml", "rbac-features.yaml"] {
        let path = format!("karpenter-bridge/examples/{file}");
        apply(lab, &workspace::read(&path)).await;
    }
    let admin = cluster.kubeconfig();
    let kubeconfig = api.kubeconfig_for(&admin, "karpenter", "karpenter-bridge");
    let folder = cluster.folder();
    fs::write(folder.join("bridge.kubeconfig"), kubeconfig.await).unwrap();
    std::os::unix::fs::symlink(workspace::bridge(), folder.join("bridge")).unwrap();
    let script = r#"KUBECONFIG=bridge.kubeconfig exec ./bridge "$@""#;
    programs::script(folder, "bridge-with-rbac", script)
}

/// Karpenter may take 30 seconds to note that a new node holds a buffer, and removes an empty node
/// in 15. A real machine is still booting by then.
fn provider_config(share: Share) -> String {
    let seconds = if share == Share::CapacityBuffers {
        20
    } else {
        1
    };
    let catalog = workspace::read(CONFIG);
    format!("{catalog}\nprovider: {{bootTime: {seconds}s}}\n")
}

fn default_pool(share: Share) -> Value {
    let mut requirements = vec![(CAPACITY_TYPE, "on-demand")];
    // These specs count nodes of two CPUs. Upstream narrows the pool only for its own provider.
    if share == Share::CapacityBuffers {
        requirements.push((INSTANCE_TYPE, "small"));
    }
    pool("default", "default", &requirements)
}
