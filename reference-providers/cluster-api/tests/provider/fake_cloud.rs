//! An API server with one MachineSet, whose controller acts at once.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    fs,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Path, Query, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use futures_util::stream;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, time::sleep};

pub const WEB: &str = "MachineSet/default/web";

pub struct FakeCloud {
    pub folder: TempDir,
    world: Shared,
}

type Shared = Arc<Mutex<World>>;

#[derive(Default)]
pub struct World {
    group: &'static str,
    /// By plural and name.
    objects: BTreeMap<(String, String), Value>,
    /// Each with its plural. An event's number is its resource version.
    events: Vec<(String, Value)>,
    made: u32,
    pub watches_lag: bool,
    pub is_down: bool,
    /// How many lists and watches to refuse, as a server does whose cache is cold.
    pub warm_up: u32,
    /// What the next patches of the MachineSet are answered with, and whether each is stored.
    pub scale_faults: Vec<(StatusCode, bool)>,
    /// What the next deletions of Machines fail with.
    pub delete_faults: Vec<StatusCode>,
    pub controller_is_down: bool,
    /// The name of an object that can be listed and watched, and not read by itself.
    pub unreadable: &'static str,
    /// The Machines that the controller removed though nobody had marked them.
    pub bystanders: Vec<String>,
}

impl FakeCloud {
    pub async fn start() -> Self {
        Self::in_group("cluster.x-k8s.io").await
    }

    pub async fn in_group(group: &'static str) -> Self {
        let mut world = World {
            group,
            ..World::default()
        };
        let bound = |end| format!("{group}/cluster-api-autoscaler-node-group-{end}-size");
        let annotations = json!({
            bound("min"): "0",
            bound("max"): "5",
            "capacity.cluster-autoscaler.kubernetes.io/cpu": "2",
            "capacity.cluster-autoscaler.kubernetes.io/memory": "4Gi",
            "capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk": "50Gi",
            "capacity.cluster-autoscaler.kubernetes.io/labels": "topology.kubernetes.io/zone=zone-a",
        });
        let spec = json!({"clusterName": "demo", "replicas": 0});
        world.store(
            "machinesets",
            "web",
            json!({"metadata": {"annotations": annotations}, "spec": spec}),
        );
        let world = Arc::new(Mutex::new(world));

        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new()
            .route("/apis", get(groups))
            .route("/apis/{group}/v1beta2", get(kinds))
            .route(
                "/apis/{group}/v1beta2/namespaces/default/{plural}",
                get(list),
            )
            .route(
                "/apis/{group}/v1beta2/namespaces/default/{plural}/{name}",
                any(one),
            )
            .with_state(world.clone());
        tokio::spawn(async { axum::serve(listener, routes).await });

        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = json!({
            "current-context": "fake",
            "contexts": [{"name": "fake", "context": {"cluster": "fake"}}],
            "clusters": [{"name": "fake", "cluster": {"server": server}}],
        });
        fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
        Self { folder, world }
    }

    pub fn config(&self) -> Value {
        json!({
            "cluster": "demo",
            "listInterval": "100ms",
            "provider": {
                "management": {"kubeconfig": self.folder.path().join("kubeconfig")},
                "discover": ["clusterapi:namespace=default"],
            },
        })
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl World {
    pub fn replicas(&self) -> usize {
        self.all("machinesets")[0]["spec"]["replicas"]
            .as_u64()
            .unwrap() as usize
    }

    pub fn machines(&self) -> Vec<String> {
        let keys = self
            .objects
            .keys()
            .filter(|(plural, _)| plural == "machines");
        keys.map(|(_, name)| name.clone()).collect()
    }

    pub fn annotation(&self, key: &str) -> Value {
        self.all("machinesets")[0]["metadata"]["annotations"][key].clone()
    }

    /// Adds an empty MachineSet like `web`, which no controller serves.
    pub fn add_group(&mut self, name: &str) {
        let mut set = self.all("machinesets")[0].clone();
        set["spec"]["replicas"] = json!(0);
        self.store("machinesets", name, set);
    }

    pub fn is_marked(&self, machine: &str) -> bool {
        let machine = &self.objects[&("machines".to_owned(), machine.to_owned())];
        machine["metadata"]["annotations"][format!("{}/delete-machine", self.group)].is_string()
    }

    fn all(&self, wanted: &str) -> Vec<&Value> {
        let objects = self
            .objects
            .iter()
            .filter(|((plural, _), _)| plural == wanted);
        objects.map(|(_, object)| object).collect()
    }

    fn store(&mut self, plural: &str, name: &str, mut object: Value) {
        let version = self.events.len() + 1;
        let identity = json!({"namespace": "default", "name": name, "uid": name, "generation": version, "resourceVersion": version.to_string()});
        merge(&mut object["metadata"], identity);
        self.events.push((
            plural.to_owned(),
            json!({"type": "MODIFIED", "object": object}),
        ));
        self.objects
            .insert((plural.to_owned(), name.to_owned()), object);
    }

    fn remove(&mut self, plural: &str, name: &str) {
        let object = self.objects.remove(&(plural.to_owned(), name.to_owned()));
        self.events.push((
            plural.to_owned(),
            json!({"type": "DELETED", "object": object}),
        ));
    }

    fn reconcile(&mut self) {
        let mut machines = self.machines();
        for _ in machines.len()..self.replicas() {
            self.made += 1;
            let name = format!("web-{}", self.made);
            let owner =
                json!({"apiVersion": "v1beta2", "kind": "MachineSet", "name": "web", "uid": "web"});
            let machine = json!({
                "metadata": {"ownerReferences": [owner]},
                "spec": {"providerID": format!("fake://{name}")},
                "status": {"nodeRef": {"name": name}},
            });
            self.store("machines", &name, machine);
        }
        machines.sort_by_key(|name| !self.is_marked(name));
        machines.truncate(machines.len().saturating_sub(self.replicas()));
        for name in machines {
            if !self.is_marked(&name) {
                self.bystanders.push(name.clone());
            }
            self.remove("machines", &name);
        }
    }
}

fn merge(target: &mut Value, patch: Value) {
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

fn failure(code: StatusCode) -> Response {
    let reason = code.canonical_reason().unwrap().replace(' ', "");
    let status =
        json!({"status": "Failure", "code": code.as_u16(), "reason": reason, "message": reason});
    (code, Json(status)).into_response()
}

async fn groups(State(world): State<Shared>) -> Response {
    let world = world.lock().unwrap();
    if world.is_down {
        return failure(StatusCode::SERVICE_UNAVAILABLE);
    }
    let version = json!({"groupVersion": format!("{}/v1beta2", world.group), "version": "v1beta2"});
    Json(json!({"groups": [{"name": world.group, "versions": [version]}]})).into_response()
}

async fn kinds() -> Json<Value> {
    let kinds = [("Machine", "machines"), ("MachineSet", "machinesets")];
    Json(json!({"resources": kinds.map(|(kind, name)| json!({"kind": kind, "name": name}))}))
}

async fn list(
    State(shared): State<Shared>,
    Path((_, plural)): Path<(String, String)>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let mut world = shared.lock().unwrap();
    if world.warm_up > 0 {
        world.warm_up -= 1;
        return failure(StatusCode::TOO_MANY_REQUESTS);
    }
    if world.is_down {
        return failure(StatusCode::SERVICE_UNAVAILABLE);
    }
    if !query.contains_key("watch") {
        let metadata = json!({"resourceVersion": world.events.len().to_string()});
        return Json(json!({"metadata": metadata, "items": world.all(&plural)})).into_response();
    }
    let start = (
        shared.clone(),
        plural,
        query["resourceVersion"].parse().unwrap(),
    );
    let lines = stream::unfold(
        start,
        async |(shared, plural, seen): (Shared, String, usize)| {
            sleep(Duration::from_millis(10)).await;
            let (lines, seen) = {
                let world = shared.lock().unwrap();
                let end = if world.watches_lag {
                    seen
                } else {
                    world.events.len()
                };
                let events = world.events[seen..end]
                    .iter()
                    .filter(|(kind, _)| *kind == plural);
                let lines: String = events.map(|(_, event)| format!("{event}\n")).collect();
                (!world.is_down).then_some((lines, end))?
            };
            Some((Ok::<_, Infallible>(lines), (shared, plural, seen)))
        },
    );
    Body::from_stream(lines).into_response()
}

async fn one(
    State(world): State<Shared>,
    method: Method,
    Path((_, plural, name)): Path<(String, String, String)>,
    body: Bytes,
) -> Response {
    let mut world = world.lock().unwrap();
    if name == world.unreadable {
        return failure(StatusCode::INTERNAL_SERVER_ERROR);
    }
    let Some(mut object) = world.objects.get(&(plural.clone(), name.clone())).cloned() else {
        return failure(StatusCode::NOT_FOUND);
    };
    let mut fault = None;
    if method == Method::DELETE {
        if let Some(code) = world.delete_faults.pop() {
            return failure(code);
        }
        world.remove(&plural, &name);
    } else if method == Method::PATCH {
        let patch: Value = serde_json::from_slice(&body).unwrap();
        let expected = &patch["metadata"]["resourceVersion"];
        if !expected.is_null() && *expected != object["metadata"]["resourceVersion"] {
            return failure(StatusCode::CONFLICT);
        }
        if plural == "machinesets" && !world.scale_faults.is_empty() {
            fault = Some(world.scale_faults.remove(0));
        }
        if fault.is_none_or(|(_, is_stored)| is_stored) {
            merge(&mut object, patch);
            world.store(&plural, &name, object.clone());
        }
    }
    if !world.controller_is_down {
        world.reconcile();
    }
    fault.map_or_else(|| Json(object).into_response(), |(code, _)| failure(code))
}
