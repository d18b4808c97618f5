//! A cluster with one fixed Node, a restricted namespace, and a simulated cloud.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use scalewright_lab::{Cluster, Workload};
use scalewright_sim::{Cloud, Simulator};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::{Instant, sleep};
use tonic::codegen::http;

use crate::helm::{self, NAMESPACE, items, text};
use crate::kubelets::{self, FIXED_NODE};

/// Far more than any step needs.
pub const LIMIT: Duration = Duration::from_secs(180);

pub struct Site {
    pub cluster: Cluster,
    pub cloud: Simulator,
    /// While set, a deleted pod takes for ever to stop.
    pub pods_linger: AtomicBool,
    /// While set, new machines never become Nodes.
    pub joins_fail: AtomicBool,
    /// The loopback port that stands for each pod's port.
    ports: Mutex<BTreeMap<(String, u64), u16>>,
}

/// The path of the namespace's objects of a core kind, such as `pods/NAME`.
pub fn core(rest: &str) -> String {
    format!("/api/v1/namespaces/{NAMESPACE}/{rest}")
}

impl Site {
    pub async fn start() -> Arc<Self> {
        let programs = helm::installer().pinned_control_plane().await.unwrap();
        let site = Arc::new(Self {
            cluster: Cluster::start(&programs, None).await.unwrap(),
            cloud: Simulator::start(Cloud::DigitalOcean).await.unwrap(),
            pods_linger: AtomicBool::new(false),
            joins_fail: AtomicBool::new(false),
            ports: Mutex::default(),
        });
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        let namespace = json!({"metadata": {"name": NAMESPACE, "labels": labels}});
        site.post("/api/v1/namespaces", namespace).await;
        let token = json!({"token": site.cloud.token()});
        let secret = json!({"metadata": {"name": "cloud-token"}, "stringData": token});
        site.post(&core("secrets"), secret).await;
        tokio::spawn(kubelets::run(Arc::downgrade(&site)));
        site
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> kube::Result<Value> {
        let content_type = match method {
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = match body {
            Value::Null => Vec::new(),
            body => body.to_string().into_bytes(),
        };
        let request = http::Request::builder().method(method).uri(path);
        let request = request.header("content-type", content_type).body(body);
        self.cluster.client().request(request.unwrap()).await
    }

    /// Null if there is no such thing.
    pub async fn get(&self, path: &str) -> Value {
        match self.call("GET", path, Value::Null).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            answer => answer.expect(path),
        }
    }

    pub async fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path).await["items"]).cloned().collect()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.call("POST", path, body).await.expect(path)
    }

    pub async fn apply(&self, manifests: &str) {
        let workload = Workload::parse(manifests).unwrap();
        workload.apply(&self.cluster).await.unwrap();
    }

    /// CRDs that take anything, in place of those of an operator that is not here.
    pub async fn define(&self, group: &str, kinds: &[&str]) {
        for kind in kinds {
            let plural = format!("{}s", kind.to_lowercase());
            let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
            let names = json!({"kind": kind, "plural": plural});
            let definition = json!({
                "metadata": {"name": format!("{plural}.{group}")},
                "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
            });
            let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
            self.post(definitions, definition).await;
            self.until_served(&format!("{group}/v1"), kind).await;
        }
    }

    pub async fn until_served(&self, version: &str, kind: &str) {
        let is_served = async || {
            let served = self.get(&format!("/apis/{version}")).await;
            items(&served["resources"]).any(|resource| resource["kind"] == kind)
        };
        self.until(&format!("the CRD of {kind}"), is_served).await;
    }

    pub async fn helm(&self, line: &str) -> String {
        let printed = helm::helm(&self.cluster.kubeconfig(), line).await;
        printed.unwrap_or_else(|complaint| panic!("helm {line}: {complaint}"))
    }

    /// Installs or upgrades the release `demo`. Only `upgrades` runs the Job that validates.
    pub async fn install(&self, values: &str) {
        self.helm(&format!(
            "upgrade --install --no-hooks demo ../chart {values}"
        ))
        .await;
    }

    /// Values that point the DigitalOcean provider at the simulator, and hurry it.
    pub fn simulated(&self) -> String {
        let settings = json!({"apiUrl": self.cloud.api_url(), "requestsPerHour": 100_000});
        let config = json!({"provider": settings, "listInterval": "1s", "listLag": "1s"});
        format!("--set-json {}", json!({"provider": {"config": config}}))
    }

    /// Runs `scalewright certs` into a folder of that name, and applies its Secrets.
    pub async fn make_certificates(&self, folder: &str, flags: &[&str]) {
        let folder = self.cluster.folder().join(folder);
        let mut certs = Command::new(helm::built("scalewright"));
        certs.args(["certs", "--release", "demo", "--namespace", NAMESPACE]);
        certs.args(flags).arg("--dir").arg(&folder);
        helm::output(&mut certs).await.unwrap();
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

    /// Whether a ServiceAccount may do `what`: `VERB RESOURCE[.GROUP] [NAMESPACE [NAME]]`.
    pub async fn may(&self, account: &str, what: &str) -> bool {
        let mut words = what.split(' ');
        let [verb, resource, namespace, name] = [(); 4].map(|()| words.next().unwrap_or_default());
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{NAMESPACE}:{account}"),
            "resourceAttributes": {"verb": verb, "resource": resource, "group": group, "namespace": namespace, "name": name},
        }});
        let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        self.post(reviews, review).await["status"]["allowed"] == true
    }

    pub async fn until(&self, what: &str, mut holds: impl AsyncFnMut() -> bool) {
        let start = Instant::now();
        while !holds().await {
            self.cluster.check().unwrap();
            if start.elapsed() > LIMIT {
                self.print_clues().await;
                panic!("gave up waiting for {what}");
            }
            sleep(Duration::from_millis(200)).await;
        }
        println!("{:>5.1} s for {what}", start.elapsed().as_secs_f32());
    }

    /// What a container has written. Its process is named `pod-CONTAINER`.
    pub fn log(&self, container: &str) -> String {
        let file = self.cluster.folder().join(format!("pod-{container}.log"));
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
