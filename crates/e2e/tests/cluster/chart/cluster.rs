//! A cluster with one fixed Node, a restricted namespace, and a simulated cloud.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::ops::Deref;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use scalewright_e2e::{poll, process, workspace};
use scalewright_lab::{Cluster, Workload};
use scalewright_sim::{Cloud, Simulator};
use serde_json::{Value, json};

use super::helm::{self, NAMESPACE};
use super::kubelets::{self, FIXED_NODE};
use crate::support::api::{KubeApi, crd, plural};
use crate::support::control_plane;
use crate::support::objects::{items, text};

pub struct TestCluster {
    pub control_plane: Cluster,
    api: KubeApi,
    pub cloud: Simulator,
    /// While set, a deleted pod takes for ever to stop.
    pub pods_linger: AtomicBool,
    /// While set, new machines never become Nodes.
    pub joins_fail: AtomicBool,
    /// The loopback port that stands for each pod's port.
    ports: Mutex<BTreeMap<(String, u64), u16>>,
}

impl Deref for TestCluster {
    type Target = KubeApi;

    fn deref(&self) -> &KubeApi {
        &self.api
    }
}

/// The path of the namespace's objects of a core kind, such as `pods/NAME`.
pub fn core(rest: &str) -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/{rest}")
}

impl TestCluster {
    pub async fn start() -> Arc<Self> {
        let control_plane = control_plane::start().await;
        // The examples make a join token for each launch.
        control_plane.accept_joins().await.unwrap();
        let cluster = Arc::new(Self {
            api: KubeApi(control_plane.client()),
            control_plane,
            cloud: Simulator::start(Cloud::DigitalOcean).await.unwrap(),
            pods_linger: AtomicBool::new(false),
            joins_fail: AtomicBool::new(false),
            ports: Mutex::default(),
        });
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"metadata": {"name": NAMESPACE, "labels": labels}});
        cluster.post("/api/v1/namespaces", namespace).await;
        let token = json!({"token": cluster.cloud.token()});
        let secret = json!({"metadata": {"name": "cloud-token"}, "stringData": token});
        cluster.post(&core("secrets"), secret).await;
        tokio::spawn(kubelets::run(Arc::downgrade(&cluster)));
        cluster
    }

    pub async fn apply(&self, manifests: &str) {
        let workload = Workload::parse(manifests).unwrap();
        workload.apply(&self.control_plane).await.unwrap();
    }

    pub async fn define(&self, group: &str, kinds: [&str; 2]) {
        let crds = kinds.map(|kind| crd(group, "v1", kind, &plural(kind)));
        self.install_crds(&crds).await;
    }

    pub async fn helm(&self, line: &str) -> String {
        let printed = helm::helm(&self.control_plane.kubeconfig(), line).await;
        printed.unwrap_or_else(|complaint| panic!("helm {line}: {complaint}"))
    }

    /// Installs or upgrades the release `demo`. Only `upgrades` runs the Job that validates.
    pub async fn install(&self, values: &str) {
        self.helm(&format!(
            "upgrade --install --no-hooks demo ../chart {values}"
        ))
        .await;
    }

    pub async fn install_simulated(&self, values: &str) {
        let simulated = self.simulated();
        self.install(&format!("{values} {simulated}")).await;
    }

    /// Values that point the DigitalOcean provider at the simulator, and hurry it.
    pub fn simulated(&self) -> String {
        let settings = json!({"apiUrl": self.cloud.api_url(), "requestsPerHour": 100_000});
        let config = json!({"provider": settings, "listInterval": "1s", "listLag": "1s"});
        format!("--set-json {}", json!({"provider": {"config": config}}))
    }

    /// Runs `scalewright certs` into a folder of that name, and applies its Secrets.
    pub async fn make_certificates(&self, folder: &str, flags: &[&str]) {
        let folder = self.control_plane.folder().join(folder);
        let mut certs = Command::new(workspace::program("scalewright"));
        certs.args(["certs", "--release", "demo", "--namespace", NAMESPACE]);
        certs.args(flags).arg("--dir").arg(&folder);
        process::run(certs).await.unwrap();
        let secrets = std::fs::read_to_string(folder.join("secrets.yaml"));
        self.apply(&secrets.unwrap()).await;
    }

    /// The pod whose name starts so, once it is admitted and has a Node.
    pub async fn pod(&self, prefix: &str) -> Value {
        let mut found = None;
        let is_placed = async || {
            found = self.list(&core("pods")).await.into_iter().find(|pod| {
                text(&pod["metadata"]["name"]).starts_with(prefix)
                    && pod["metadata"]["deletionTimestamp"].is_null()
                    && !matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
                    && pod["spec"]["nodeName"] == FIXED_NODE
            });
            found.is_some()
        };
        self.until(&format!("the pod {prefix}"), is_placed).await;
        found.unwrap()
    }

    /// The loopback port for a pod's port, which is a number or a name.
    pub fn port(&self, pod: &Value, port: &Value) -> u16 {
        let key = (text(&pod["metadata"]["name"]).into(), number_of(pod, port));
        let mut ports = self.ports.lock().unwrap();
        while !ports.contains_key(&key) {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let free = listener.local_addr().unwrap().port();
            if !ports.values().any(|taken| *taken == free) {
                ports.insert(key.clone(), free);
            }
        }
        ports[&key]
    }

    pub async fn may(&self, account: &str, what: &str) -> bool {
        self.allows(&format!("{NAMESPACE}:{account}"), what).await
    }

    /// Fails as soon as a program ends, and then shows the warnings and the containers' logs.
    pub async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let look = async || {
            self.control_plane.check()?;
            Ok(holds().await.then_some(()))
        };
        if let Err(error) = poll(what, look).await {
            self.print_clues().await;
            panic!("{error:#}");
        }
    }

    /// What a container has written. Its process is named `pod-CONTAINER`.
    pub fn log(&self, container: &str) -> String {
        let file = self
            .control_plane
            .folder()
            .join(format!("pod-{container}.log"));
        std::fs::read_to_string(file).unwrap_or_default()
    }

    async fn print_clues(&self) {
        for event in self.list("/api/v1/events?fieldSelector=type=Warning").await {
            println!("{}: {}", event["involvedObject"]["name"], event["message"]);
        }
        for container in [
            "provider",
            "expander",
            "sidecar",
            "cluster-autoscaler",
            "bridge",
        ] {
            let log = self.log(container);
            let skipped = log.lines().count().saturating_sub(20);
            for line in log.lines().skip(skipped) {
                println!("{container}: {line}");
            }
        }
    }
}

pub fn number_of(pod: &Value, port: &Value) -> u64 {
    let mut ports = items(&pod["spec"]["containers"]).flat_map(|one| items(&one["ports"]));
    let named = ports.find(|declared| declared["name"] == *port);
    let number = named.map_or(port, |declared| &declared["containerPort"]);
    number.as_u64().expect("the pod has no port of that name")
}
