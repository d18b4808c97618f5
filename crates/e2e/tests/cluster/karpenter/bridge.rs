//! A lab that runs the bridge, and the checks that hold for every scenario in it.

use std::fs;
use std::ops::Deref;
use std::path::Path;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use scalewright_e2e::{assert_has, poll, workspace};
use scalewright_lab::timeline::Timeline;
use scalewright_lab::{Cluster, Lab, NodeClass, Provider, Workload};
use scalewright_sim::{Setting, Simulator};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::objects::*;
pub use crate::support::api::{CLAIMS, CLASSES, NODES, POOLS};
use crate::support::{api::KubeApi, control_plane, procfs::*};

pub const EVENTS: &str = "/api/v1/events";
pub const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/default/deployments";

/// A reference provider's sample configuration, for a cloud that shows its changes at once.
pub fn config(provider: &str, file: &str, cloud: Option<&Simulator>) -> NamedTempFile {
    let folder = workspace::path("reference-providers").join(provider);
    let text = fs::read_to_string(folder.join(file)).unwrap();
    let mut config: Value = serde_saphyr::from_str(&text).unwrap();
    if let Some(cloud) = cloud {
        config["provider"]["apiUrl"] = json!(cloud.api_url());
        config["credentials"]["token"]["file"] = json!(folder.join("sim-token.txt"));
    }
    // These scenarios list far more often than a cluster does.
    if let ("digitalocean", Some(cloud)) = (provider, cloud) {
        config["provider"]["requestsPerMinute"] = json!(4000);
        cloud.set(Setting::new("minute-limit").value(5000)).unwrap();
    }
    config["karpenter"]["enabled"] = json!(true);
    config["listInterval"] = json!("2s");
    config["listLag"] = json!("1s");
    let copy = NamedTempFile::new().unwrap();
    fs::write(&copy, format!("{config:#}")).unwrap();
    copy
}

pub struct Karpenter {
    pub lab: Lab,
    api: KubeApi,
    logs: BridgeLog,
}

impl Deref for Karpenter {
    type Target = KubeApi;

    fn deref(&self) -> &KubeApi {
        &self.api
    }
}

/// Shown when a test fails.
struct BridgeLog {
    folder: TempDir,
    before_restart: Mutex<String>,
}

impl Karpenter {
    pub async fn start(provider: &str, parameters: &Value) -> Self {
        Self::start_with(&workspace::bridge(), provider, parameters).await
    }

    pub async fn start_with(bridge: &Path, provider: &str, parameters: &Value) -> Self {
        let logs = BridgeLog {
            folder: tempfile::tempdir().unwrap(),
            before_restart: Mutex::default(),
        };
        let programs = control_plane::programs().await;
        let cluster = Cluster::start(&programs, Some(logs.folder.path()))
            .await
            .unwrap();
        let class = NodeClass::parse(&parameters.to_string()).unwrap();
        let provider = Provider::new(provider, None).unwrap().for_karpenter(class);
        let karpenter = Self {
            api: KubeApi(cluster.client()),
            lab: control_plane::lab_in(cluster, provider).await,
            logs,
        };
        karpenter.run_bridge(bridge).await;
        karpenter
    }

    pub async fn restart_bridge(&self) {
        self.run_bridge(&workspace::bridge()).await;
    }

    async fn run_bridge(&self, bridge: &Path) {
        let so_far = self.logs.text();
        *self.logs.before_restart.lock() = so_far;
        let flags = [
            "--log-level=debug",
            "--feature-gates=NodeRepair=true",
            "--provider-timeout=5s",
            "--orphan-grace=1s",
            "--orphan-drain-after=1s",
            "--orphan-interval=5s",
        ]
        .map(String::from);
        self.lab.start_karpenter(bridge, &flags).await.unwrap();
    }

    pub fn log(&self) -> String {
        self.logs.text()
    }

    pub async fn apply(&self, objects: impl IntoIterator<Item = Value>) {
        let items: Vec<_> = objects.into_iter().collect();
        let workload = Workload::parse(&json!({"kind": "List", "items": items}).to_string());
        workload.unwrap().apply(self.lab.cluster()).await.unwrap();
    }

    /// Looks until there is something to see. A failure comes with the lab's explanation.
    pub async fn until<T>(&self, what: &str, look: impl AsyncFn() -> Option<T>) -> T {
        let error = tokio::select! {
            error = self.lab.run() => error,
            found = poll(what, async || Ok(look().await)) => match found {
                Ok(found) => return found,
                Err(error) => error,
            },
        };
        panic!("{error:#}\n{}", self.lab.explain().await.join("\n"));
    }

    pub async fn until_gone(&self, path: &str, name: &str) {
        let is_gone = async || self.find(path, name).await.is_none().then_some(());
        self.until(&format!("{name} to go"), is_gone).await;
    }

    /// The Initialized claim on whose Node that deployment's pod runs.
    pub async fn claim_under(&self, app: &str) -> Value {
        let pods =
            format!("/api/v1/pods?labelSelector=app%3D{app}&fieldSelector=status.phase%3DRunning");
        self.until(
            &format!("{app} to run on an Initialized claim"),
            async || {
                let pod = self.list(&pods).await.pop()?;
                self.list(CLAIMS).await.into_iter().find(|claim| {
                    claim["status"]["nodeName"] == pod["spec"]["nodeName"]
                        && holds(claim, "Initialized")
                })
            },
        )
        .await
    }

    /// Asks for a reboot as node repair does, which would first wait ten minutes.
    pub async fn request_reboot(&self, claim: &Value) {
        let request = json!({
            "type": "Rebooting",
            "status": "True",
            "reason": "RebootRequested",
            "message": "",
            "lastTransitionTime": Time(Timestamp::now()),
        });
        let no_drain = json!({"karpenter.sh/reboot-termination-grace-period": "0s"});
        let path = format!("{CLAIMS}/{}", name(claim));
        self.patch(&path, json!({"metadata": {"annotations": no_drain}}))
            .await;
        let path = format!("{path}/status");
        let add = async || {
            let mut claim = self.get(&path).await;
            let conditions = claim["status"]["conditions"].as_array_mut()?;
            conditions.push(request.clone());
            self.call("PUT", &path, claim).await.ok()
        };
        self.until("the claim to take the request", add).await;
    }

    /// Deletes a claim, and waits until no finalizer holds it or its Node.
    pub async fn remove_claim(&self, claim: &Value) {
        self.delete(CLAIMS, name(claim)).await;
        self.until_removed(claim).await;
    }

    pub async fn until_removed(&self, claim: &Value) {
        self.until_gone(CLAIMS, name(claim)).await;
        self.until_gone(NODES, claim["status"]["nodeName"].as_str().unwrap())
            .await;
    }

    /// KARP-NODE-1 and KARP-NODE-2. Gives the claim's Node.
    pub async fn assert_node_matches(&self, claim: &Value) -> Value {
        assert!(
            holds(claim, "Registered") && holds(claim, "Initialized"),
            "{claim:#}"
        );
        let mut nodes = self.list(NODES).await;
        nodes.retain(|node| node["spec"]["providerID"] == provider_id(claim));
        let [node] = nodes.try_into().unwrap();
        // The Node's come from List, and the claim's from Create.
        for amounts in ["capacity", "allocatable"] {
            assert!(node["status"][amounts]["cpu"].is_string(), "{node:#}");
            assert_eq!(node["status"][amounts], claim["status"][amounts]);
        }
        let events = self.list(EVENTS).await;
        assert!(
            events
                .iter()
                .all(|event| event["reason"] != "UnregisteredTaintMissing")
        );
        node
    }

    /// Stops the lab, once sure that the bridge kept to loopback and told nobody these tokens.
    pub async fn finish(self, tokens: &[&str]) -> (Timeline, Vec<String>) {
        let listeners = listeners(&processes_in(self.lab.cluster().folder()));
        let is_local = listeners.iter().all(|address| is_loopback(address));
        assert!(is_local && !listeners.is_empty(), "{listeners:?}");

        let mut places = Vec::new();
        for path in [CLAIMS, POOLS, CLASSES, NODES, EVENTS] {
            places.push((path, json!(self.list(path).await).to_string()));
        }
        let ending = self.lab.stop().await;
        let log = self.logs.text();
        assert_has(&log, "launched nodeclaim");
        assert_eq!(races_of_ours(&log), [""; 0]);
        places.push(("the bridge's log", log));
        places.push(("the timeline", ending.timeline.to_json().unwrap()));
        for (place, text) in &places {
            for token in tokens {
                assert!(!text.contains(token), "{token} is in {place}");
            }
        }
        (ending.timeline, ending.leftovers.unwrap())
    }
}

/// Karpenter's disruption queue has a data race of its own, so only those in our code count.
pub fn races_of_ours(log: &str) -> Vec<&str> {
    let reports = log.split("WARNING: DATA RACE").skip(1);
    let reports = reports.filter_map(|rest| rest.split("==================").next());
    (reports.filter(|report| report.contains("/karpenter-bridge/"))).collect()
}

#[test]
fn a_race_counts_only_if_its_stacks_have_our_code() {
    let report = |frame| format!("WARNING: DATA RACE\n{frame}\n==================\n");
    let ours = report("scalewright.dev/karpenter-bridge/internal/provider.Create()");
    let theirs = report("sigs.k8s.io/karpenter/pkg/controllers/disruption.Reconcile()");
    assert_eq!(races_of_ours(&format!("{theirs}{ours}{theirs}")).len(), 1);
}

impl BridgeLog {
    fn text(&self) -> String {
        let latest = fs::read_to_string(self.folder.path().join("karpenter-bridge.log"));
        self.before_restart.lock().clone() + &latest.unwrap_or_default()
    }
}

impl Drop for BridgeLog {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.text());
        }
    }
}
