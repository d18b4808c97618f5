//! One test's namespace, with a service account under the shipped role.

use std::{
    fs,
    sync::atomic::{AtomicU32, Ordering},
    time::Duration,
};

use k8s_openapi::api::{
    authorization::v1::SubjectAccessReview, core::v1::ServiceAccount, rbac::v1::ClusterRole,
};
use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch},
    config::Kubeconfig,
};
use scalewright::testing::Instance;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use crate::plane::{self, CURRENT, Flavour, LIMIT, OLD, plural};
pub use crate::provider::{Provider, patient};

const RBAC: &str = include_str!("../../../../reference-providers/cluster-api/rbac.yaml");
const ACCOUNT: &str = "cluster-api-provider";
pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

/// Runs a test on v1beta2, and on v1beta1 under another API group.
pub async fn on_both_versions(test: impl AsyncFn(World)) {
    let run = async |flavour| test(World::new(flavour).await).await;
    tokio::join!(run(CURRENT), run(OLD));
}

pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + LIMIT;
    while !condition().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(50)).await;
    }
}

/// Calls Refresh until the provider shows something.
pub async fn shows(provider: &Provider, what: &str, condition: impl AsyncFn() -> bool) {
    eventually(what, async || {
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

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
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

pub struct World {
    pub flavour: Flavour,
    pub namespace: String,
    pub client: Client,
    pub folder: TempDir,
    /// How many Machines the controller has made.
    pub made: AtomicU32,
}

impl World {
    pub async fn new(flavour: Flavour) -> Self {
        static WORLDS: AtomicU32 = AtomicU32::new(1);
        let admin = Kubeconfig::read_from(plane::kubeconfig().await).unwrap();
        let config = Config::from_custom_kubeconfig(admin, &Default::default()).await;
        let mut config = config.unwrap();
        config.proxy_url = None;
        let world = Self {
            flavour,
            namespace: format!("site-{}", WORLDS.fetch_add(1, Ordering::Relaxed)),
            client: config.try_into().unwrap(),
            folder: tempfile::tempdir().unwrap(),
            made: AtomicU32::new(0),
        };
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": world.namespace}});
        world.create(namespace).await;
        world.apply_shipped_role().await;
        world.write_kubeconfig().await;
        world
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
        eventually("the role", async || {
            self.may(&self.namespace, "list", "machines").await
        })
        .await;
    }

    async fn write_kubeconfig(&self) {
        let accounts = Api::<ServiceAccount>::namespaced(self.client.clone(), &self.namespace);
        let (params, request) = Default::default();
        let answer = accounts
            .create_token_request(ACCOUNT, &params, &request)
            .await;
        let admin = fs::read_to_string(plane::kubeconfig().await).unwrap();
        let mut kubeconfig: Value = serde_json::from_str(&admin).unwrap();
        kubeconfig["users"][0]["user"]["token"] = json!(answer.unwrap().status.unwrap().token);
        fs::write(
            self.folder.path().join("management.kubeconfig"),
            kubeconfig.to_string(),
        )
        .unwrap();
    }

    async fn may(&self, namespace: &str, verb: &str, resource: &str) -> bool {
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{}:{ACCOUNT}", self.namespace),
            "resourceAttributes": {"namespace": namespace, "group": self.flavour.group, "resource": resource, "verb": verb},
        }});
        let review: SubjectAccessReview = serde_json::from_value(review).unwrap();
        let answer = Api::all(self.client.clone())
            .create(&Default::default(), &review)
            .await;
        answer.unwrap().status.unwrap().allowed
    }

    /// Binds this world's role in another's namespace too.
    pub async fn reach_into(&self, other: &Self) {
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "RoleBinding",
            "metadata": {"name": self.namespace},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.namespace},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": self.namespace}],
        });
        other.create(binding).await;
        eventually("the binding", async || {
            self.may(&other.namespace, "list", "machines").await
        })
        .await;
    }

    /// Takes a verb out of the role's rule for a resource.
    pub async fn forbid(&self, verb: &str, resource: &str) {
        let roles = Api::<ClusterRole>::all(self.client.clone());
        let mut role = roles.get(&self.namespace).await.unwrap();
        for rule in role.rules.iter_mut().flatten() {
            if rule
                .resources
                .iter()
                .flatten()
                .any(|covered| covered == resource)
            {
                rule.verbs.retain(|allowed| allowed != verb);
            }
        }
        roles
            .replace(&self.namespace, &Default::default(), &role)
            .await
            .unwrap();
        eventually("the role", async || {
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

    fn api_at(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let plural = match kind {
            "MachineRecipe" => "machinerecipebooks".to_owned(),
            kind => plural(kind),
        };
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, kind),
            &plural,
        );
        match kind {
            "Namespace" | "ClusterRole" | "Node" => Api::all_with(self.client.clone(), &resource),
            _ => Api::namespaced_with(self.client.clone(), &self.namespace, &resource),
        }
    }

    pub fn api(&self, kind: &str) -> Api<DynamicObject> {
        self.api_at(&self.api_version(), kind)
    }

    /// Creates an object, with its status if it has one.
    pub async fn create(&self, object: Value) -> Value {
        let api = self.api_at(
            object["apiVersion"].as_str().unwrap(),
            object["kind"].as_str().unwrap(),
        );
        let typed = serde_json::from_value(object.clone()).unwrap();
        let created = api.create(&Default::default(), &typed).await.unwrap();
        if let Some(status) = object.get("status") {
            let patch = Patch::Merge(json!({"status": status}));
            api.patch_status(name(&object), &Default::default(), &patch)
                .await
                .unwrap();
        }
        json!(created)
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        json!(self.api(kind).get(name).await.unwrap())
    }

    /// In the order of their names.
    pub async fn list(&self, kind: &str) -> Vec<Value> {
        let listed = self.api(kind).list(&Default::default()).await.unwrap();
        listed.iter().map(|object| json!(object)).collect()
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) {
        let (api, params) = (self.api(kind), Default::default());
        api.patch(name, &params, &Patch::Merge(&patch))
            .await
            .unwrap();
        if patch.get("status").is_some() {
            api.patch_status(name, &params, &Patch::Merge(&patch))
                .await
                .unwrap();
        }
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
                    "infrastructureRef": self.reference(plane::INFRASTRUCTURE, name),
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

    /// Makes the MachineDeployment `web` with running Machines, `web-01` and so on.
    pub async fn web(&self, replicas: u32) -> String {
        let id = self
            .group("MachineDeployment", "web", replicas, json!({}))
            .await;
        self.reconcile().await;
        id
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

    pub fn is_marked(&self, machine: &Value) -> bool {
        machine["metadata"]["annotations"][self.key("delete-machine")].is_string()
    }
}
