//! The release `demo`, in a cluster whose one fixed Node is a guest.

use std::fs;
use std::ops::Deref;
use std::time::{Duration, Instant};

use scalewright_lab::{Cluster, Workload};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cert_manager::{self, CertManager};
use super::images::Images;
use super::services;
use crate::chart::cluster::core;
use crate::chart::helm::{NAMESPACE, helm};
use crate::guests::rig::{GROUP, Rig};
use crate::support::api::{KubeApi, NODES};
use crate::support::objects::{holds, items, label, name, text};

/// Under emulation, a large program may take minutes to start.
const LIMIT: Duration = Duration::from_secs(10 * 60);

pub struct Release {
    rig: Rig,
    /// The guest's provider ID.
    guest: String,
    began: Instant,
}

impl Deref for Release {
    type Target = KubeApi;

    fn deref(&self) -> &KubeApi {
        &self.rig.api
    }
}

impl Release {
    /// Makes all that the chart expects of a cluster, and installs nothing yet.
    pub async fn prepare(images: &Images, cert_manager: &CertManager) -> Self {
        let rig = Rig::with_images(None, &images.archives).await;
        rig.caller.refresh().await;
        rig.caller.increase(GROUP, 1).await.unwrap();
        let is_ready = async || (rig.api.list(NODES).await.iter()).any(|it| holds(it, "Ready"));
        rig.until("the guest to join", is_ready).await;

        // So the examples' own `placement` chooses it, and no other pod does.
        let [node] = rig.api.list(NODES).await.try_into().unwrap();
        let role = "node-role.kubernetes.io/control-plane";
        let fixed = json!({
            "metadata": {"labels": {role: ""}},
            "spec": {"taints": [{"key": role, "effect": "NoSchedule"}]},
        });
        let path = format!("{NODES}/{}", name(&node));
        rig.api.patch(&path, fixed).await;
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"metadata": {"name": NAMESPACE, "labels": labels}});
        rig.api.post("/api/v1/namespaces", namespace).await;

        let release = Self {
            rig,
            guest: text(&node["spec"]["providerID"]).to_owned(),
            began: Instant::now(),
        };
        tokio::join!(services::start(&release), cert_manager.start(&release));
        release
    }

    pub fn cluster(&self) -> &Cluster {
        self.rig.lab.cluster()
    }

    pub async fn apply(&self, manifests: &str) {
        let workload = Workload::parse(manifests).unwrap();
        workload.apply(self.cluster()).await.unwrap();
    }

    pub async fn shell(&self, script: &str) -> String {
        let printed = self.rig.lab.run_in_guest(&self.guest, script).await;
        printed.unwrap()
    }

    pub async fn helm(&self, line: &str) -> Result<String, String> {
        helm(&self.cluster().kubeconfig(), line).await
    }

    /// Installs one of deploy/examples, with `changes`.
    pub async fn install(&self, example: &str, changes: &Value) {
        let file = self.cluster().folder().join("changes.json");
        fs::write(&file, changes.to_string()).unwrap();
        let line = format!("install demo ../chart -f {example} -f {}", file.display());
        self.helm(&line).await.unwrap();
        services::publish(self).await;
    }

    /// Null while that component has no pod, or only one that is stopping.
    pub async fn pod(&self, component: &str) -> Value {
        let is_it = |pod: &Value| {
            label(pod, "app.kubernetes.io/component") == component
                && pod["metadata"]["deletionTimestamp"].is_null()
        };
        let mut pods = self.list(&core("pods")).await.into_iter();
        pods.find(is_it).unwrap_or_default()
    }

    /// How often the kubelet has restarted any container of that component's pod.
    pub async fn restarts(&self, component: &str) -> u64 {
        let status = &self.pod(component).await["status"];
        let all =
            items(&status["containerStatuses"]).chain(items(&status["initContainerStatuses"]));
        all.filter_map(|it| it["restartCount"].as_u64()).sum()
    }

    /// Waits for a pod of that component which is ready, and has a container of that image.
    pub async fn until_ready(&self, component: &str, image: &str) {
        let is_ready = async || {
            let pod = self.pod(component).await;
            let spec = &pod["spec"];
            let mut all = items(&spec["containers"]).chain(items(&spec["initContainers"]));
            holds(&pod, "Ready") && all.any(|it| it["image"] == image)
        };
        let what = format!("the {component} to be ready on {image}");
        self.until(&what, is_ready).await;
    }

    /// Renews the authority first, so that old and new certificates must work together.
    pub async fn renew_certificates(&self, client: &str) {
        cert_manager::renew(self, "demo-authority").await;
        let renewed = cert_manager::renew(self, "demo-provider").await;
        cert_manager::renew(self, client).await;

        let service = self.get(&core("services/demo-provider")).await;
        let address = text(&service["spec"]["clusterIP"]);
        // It shows the server's certificate, and is then refused for having none itself.
        let script = format!("openssl s_client -connect {address}:8086 </dev/null || true");
        let is_served = async || self.shell(&script).await.contains(renewed.trim());
        self.until("the provider to serve its new certificate", is_served)
            .await;
    }

    /// The last lines of each container whose pod's name starts so.
    pub async fn logs(&self, pod: &str) -> String {
        let files = format!("/var/log/pods/{NAMESPACE}_{pod}*/*/*.log");
        self.shell(&format!("tail --lines 30 {files} || true"))
            .await
    }

    /// A failure comes with the cluster's warnings and the containers' logs.
    pub async fn until(&self, what: &str, holds: impl AsyncFn() -> bool) {
        let slowly = || async {
            // The guest needs the cores more.
            sleep(Duration::from_secs(3)).await;
            holds().await
        };
        println!("{:4} s: waiting for {what}", self.began.elapsed().as_secs());
        if let Err(error) = self.cluster().wait_until(what, LIMIT, slowly).await {
            for event in self.list("/api/v1/events?fieldSelector=type=Warning").await {
                println!("{}: {}", event["involvedObject"]["name"], event["message"]);
            }
            println!("{}", self.logs("demo").await);
            panic!("{error:#}");
        }
    }
}
