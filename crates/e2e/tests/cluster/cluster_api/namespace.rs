//! One test's namespace, with a service account under the shipped role.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicU32, Ordering},
};

use scalewright::testing::Instance;
use scalewright_e2e::until;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::crds::{self, CURRENT, Flavour, OLD};
pub use super::provider::{Provider, patient};
pub use crate::support::objects::name;
use crate::support::{
    api::{KubeApi, plural},
    control_plane,
    objects::{items, text},
};

const RBAC: &str = include_str!("../../../../../reference-providers/cluster-api/rbac.yaml");
pub const ACCOUNT: &str = "cluster-api-provider";
pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

/// Runs a test on v1beta2, and on v1beta1 under another API group.
pub async fn on_both_versions(test: impl AsyncFn(Namespace)) {
    let run = async |flavour| test(Namespace::new(flavour).await).await;
    tokio::join!(run(CURRENT), run(OLD));
}

/// Calls Refresh until the provider shows something.
pub async fn shows(provider: &Provider, what: &str, condition: impl AsyncFn() -> bool) {
    until(what, async || {
        provider.refresh().await.is_ok() && condition().await
    })
    .await;
}

pub async fn group_ids(provider: &Provider) -> Vec<String> {
    let groups = provider.groups().await.unwrap();
    groups.into_iter().map(|group| group.id).collect()
}

/// The one instance whose ID ends with a Machine's name.
pub async fn instance(provider: &Provider, group: &str, machine: &str) -> Instance {
    let instances = provider.instances(group).await.unwrap();
    let found = instances
        .iter()
        .find(|instance| instance.id.ends_with(machine));
    found
        .unwrap_or_else(|| panic!("{machine} is not in {instances:?}"))
        .clone()
}

/// Applies a JSON merge patch.
pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else {
        return *target = patch;
    };
    for (key, value) in fields {
        match value {
            Value::Null => drop(target.as_object_mut().map(|object| object.remove(&key))),
            value => merge(&mut target[key], value),
        }
    }
}

pub struct Namespace {
    pub flavour: Flavour,
    pub namespace: String,
    pub api: KubeApi,
    pub folder: TempDir,
    /// How many Machines have been made as fixtures.
    pub fixtures: AtomicU32,
}

impl Namespace {
    pub async fn new(flavour: Flavour) -> Self {
        let admin = control_plane::shared().await;
        crds::install_once(&KubeApi::connect(&admin).await).await;
        Self::in_cluster(&admin, flavour).await
    }

    /// `admin` is the kubeconfig of a cluster that has the CRDs.
    pub async fn in_cluster(admin: &Path, flavour: Flavour) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let api = KubeApi::connect(admin).await;
        let capi = Self {
            flavour,
            namespace: format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed)),
            api,
            folder: tempfile::tempdir().unwrap(),
            fixtures: AtomicU32::new(0),
        };
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": capi.namespace}});
        capi.create(namespace).await;
        capi.apply_shipped_role().await;
        let kubeconfig = capi.api.kubeconfig_for(admin, &capi.namespace, ACCOUNT);
        let file = capi.folder.path().join("management.kubeconfig");
        fs::write(file, kubeconfig.await).unwrap();
        capi
    }

    /// Only names change: the namespace, the API group, and the role, so that a test can edit it.
    async fn apply_shipped_role(&self) {
        let text = RBAC
            .replace(
                "namespace: default",
                &format!("namespace: {}", self.namespace),
            )
            .replace("[cluster.x-k8s.io]", &format!("[{}]", self.flavour.group));
        for document in text.split("\n---\n") {
            let mut object: Value = serde_saphyr::from_str(document).unwrap();
            match object["kind"].as_str().unwrap() {
                "ClusterRole" => object["metadata"]["name"] = json!(self.namespace),
                "RoleBinding" => object["roleRef"]["name"] = json!(self.namespace),
                _ => {}
            }
            self.create(object).await;
        }
        until("the role", async || {
            self.may(&self.namespace, "list", "machines").await
        })
        .await;
    }

    async fn may(&self, namespace: &str, verb: &str, resource: &str) -> bool {
        let account = format!("{}:{ACCOUNT}", self.namespace);
        let what = format!("{verb} {resource}.{} {namespace}", self.flavour.group);
        self.api.allows(&account, &what).await
    }

    /// Binds this namespace's role in another too.
    pub async fn reach_into(&self, other: &Self) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": self.namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.namespace},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.namespace}],
        });
        other.create(binding).await;
        until("the binding", async || {
            self.may(&other.namespace, "list", "machines").await
        })
        .await;
    }

    /// Takes a verb out of the role's rule for a resource.
    pub async fn forbid(&self, verb: &str, resource: &str) {
        let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
        let path = format!("{roles}/{}", self.namespace);
        let mut role = self.api.get(&path).await;
        for rule in role["rules"].as_array_mut().unwrap() {
            if items(&rule["resources"]).any(|covered| covered == resource) {
                let verbs = rule["verbs"].as_array_mut().unwrap();
                verbs.retain(|allowed| allowed != verb);
            }
        }
        self.api.patch(&path, role).await;
        until("the role", async || {
            !self.may(&self.namespace, verb, resource).await
        })
        .await;
    }

    pub fn config(&self) -> Value {
        json!({
            "cluster": "demo",
            "listInterval": "100ms",
            "gpuLabel": "cluster-api/accelerator",
            "provider": {
                "management": {"kubeconfig": self.folder.path().join("management.kubeconfig")},
                "apiGroup": self.flavour.group,
                "discover": [format!("clusterapi:namespace={},clusterName=demo", self.namespace)],
            },
        })
    }

    pub async fn provider(&self) -> Provider {
        self.provider_with(json!({})).await
    }

    pub async fn provider_with(&self, edits: Value) -> Provider {
        let mut config = self.config();
        merge(&mut config, edits);
        Provider::start(&config.to_string()).await.unwrap()
    }

    /// A key under the API group.
    pub fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.flavour.group)
    }

    pub fn id(&self, kind: &str, name: &str) -> String {
        format!("{kind}/{}/{name}", self.namespace)
    }

    pub fn api_version(&self) -> String {
        self.key(self.flavour.version)
    }

    pub fn collection(&self, api_version: &str, kind: &str) -> String {
        let base = match api_version {
            "v1" => "/api/v1".to_owned(),
            _ => format!("/apis/{api_version}"),
        };
        let namespace = &self.namespace;
        match kind {
            "Namespace" | "ClusterRole" | "Node" => format!("{base}/{}", plural(kind)),
            "MachineRecipe" => format!("{base}/namespaces/{namespace}/machinerecipebooks"),
            _ => format!("{base}/namespaces/{namespace}/{}", plural(kind)),
        }
    }

    /// The collection of one of Cluster API's kinds.
    fn all(&self, kind: &str) -> String {
        self.collection(&self.api_version(), kind)
    }

    /// Creates an object, with its status if it has one.
    pub async fn create(&self, object: Value) {
        let collection = self.collection(text(&object["apiVersion"]), text(&object["kind"]));
        self.api.post(&collection, object.clone()).await;
        if let Some(status) = object.get("status") {
            let path = format!("{collection}/{}/status", name(&object));
            self.api.patch(&path, json!({"status": status})).await;
        }
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        self.api.find(&self.all(kind), name).await.expect(name)
    }

    pub async fn list(&self, kind: &str) -> Vec<Value> {
        self.api.list(&self.all(kind)).await
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) {
        let path = format!("{}/{name}", self.all(kind));
        self.api.patch(&path, patch.clone()).await;
        if patch.get("status").is_some() {
            self.api.patch(&format!("{path}/status"), patch).await;
        }
    }

    pub async fn delete(&self, kind: &str, name: &str) {
        self.api.delete(&self.all(kind), name).await;
    }

    pub async fn annotate(&self, kind: &str, name: &str, annotations: Value) {
        self.patch(
            kind,
            name,
            json!({"metadata": {"annotations": annotations}}),
        )
        .await;
    }

    pub async fn replicas(&self, kind: &str, name: &str) -> u64 {
        self.get(kind, name).await["spec"]["replicas"]
            .as_u64()
            .unwrap()
    }

    pub fn reference(&self, group: &str, name: &str) -> Value {
        match self.flavour.version {
            "v1beta1" => {
                json!({"apiVersion": format!("{group}/v1beta1"), "kind": "MachineRecipe", "name": name})
            }
            _ => json!({"apiGroup": group, "kind": "MachineRecipe", "name": name}),
        }
    }

    /// Makes a group of 0 to 9 machines of 2 CPUs, with `edits` merged in, and returns its ID.
    pub async fn group(&self, kind: &str, name: &str, replicas: u32, edits: Value) -> String {
        let labels = json!({self.key("cluster-name"): "demo", "pool": name});
        let mut object = json!({
            "apiVersion": self.api_version(),
            "kind": kind,
            "metadata": {"name": name, "annotations": {
                self.key("cluster-api-autoscaler-node-group-min-size"): "0",
                self.key("cluster-api-autoscaler-node-group-max-size"): "9",
                format!("{CAPACITY}/cpu"): "2",
                format!("{CAPACITY}/memory"): "4Gi",
            }},
            "spec": {
                "clusterName": "demo",
                "replicas": replicas,
                "template": {"metadata": {"labels": labels}, "spec": {
                    "clusterName": "demo",
                    "bootstrap": {"dataSecretName": "join"},
                    "infrastructureRef": self.reference(crds::INFRASTRUCTURE, name),
                }},
            },
        });
        if kind != "MachinePool" {
            object["spec"]["selector"] = json!({"matchLabels": labels});
        }
        merge(&mut object, edits);
        self.create(object).await;
        self.id(kind, name)
    }

    pub async fn set_bound(&self, name: &str, bound: &str, value: &str) {
        let key = self.key(&format!("cluster-api-autoscaler-node-group-{bound}-size"));
        self.annotate("MachineDeployment", name, json!({key: value}))
            .await;
    }

    pub async fn machine_names(&self) -> Vec<String> {
        let machines = self.list("Machine").await;
        machines
            .iter()
            .map(|machine| name(machine).to_owned())
            .collect()
    }

    /// The Machines that bear the delete annotation.
    pub async fn marked(&self) -> Vec<String> {
        let machines = self.list("Machine").await;
        let marked = machines.iter().filter(|machine| self.is_marked(machine));
        marked.map(|machine| name(machine).to_owned()).collect()
    }

    fn is_marked(&self, machine: &Value) -> bool {
        machine["metadata"]["annotations"][self.key("delete-machine")].is_string()
    }
}
