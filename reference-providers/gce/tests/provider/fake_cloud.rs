//! Just enough of Compute Engine to test the provider. Edit it as you swap in your own cloud.
//!
//! Tests take their configuration from here, never from `config.yaml`, so they stay on loopback.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::Instant};

const ZONE: &str = "/projects/demo/zones/us-central1-a/";
const TEMPLATE: &str = "/projects/demo/global/instanceTemplates/node";

type Answer = (StatusCode, Json<Value>);

pub struct FakeCloud {
    url: String,
    /// Holds the credential, in a file named `secret`.
    pub folder: tempfile::TempDir,
    project: Arc<Mutex<Project>>,
}

/// One zone, with the managed group `web` and the template `node`.
#[derive(Default)]
pub struct Project {
    /// Single instances by name, as they were inserted.
    pub instances: BTreeMap<String, Value>,
    /// The group's members by name.
    pub members: BTreeMap<String, Value>,
    /// The template's properties.
    pub template: Value,
    /// How many more machines can be made.
    pub stock: usize,
    /// By `requestId`, which is also the operation's name.
    pub operations: BTreeMap<String, Value>,
    /// The last request's `Authorization` header.
    pub authorization: String,
    /// Answers every request with this status, as a proxy might.
    pub refuse_with: Option<StatusCode>,
    /// Answers every request with this status and reason, in the cloud's own shape.
    pub fail_with: Option<(StatusCode, &'static str)>,
    /// This many writes take effect, and then answer 500.
    pub fail_after_writes: usize,
    /// How long a new single instance is missing from lists.
    pub list_lag: Duration,
    listed_from: BTreeMap<String, Instant>,
}

impl FakeCloud {
    /// Starts on a free loopback port. It suits a test with paused time.
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let project = Arc::new(Mutex::new(Project::new()));
        let router = Router::new().fallback(answer).with_state(project.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        // A paused clock jumps to the next timer, which must not be a request's timeout.
        tokio::spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        });
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("secret"), "fake-token").unwrap();
        Self {
            url,
            folder,
            project,
        }
    }

    pub fn project(&self) -> MutexGuard<'_, Project> {
        self.project.lock().unwrap()
    }

    /// A configuration whose group `web` is the managed one, or is made of single instances.
    pub fn config(&self, native_groups: bool) -> Value {
        let mut group = json!({"id": "web", "maxSize": 2000});
        if !native_groups {
            group["instanceType"] = json!("e2-standard-2");
            group["zone"] = json!("us-central1-a");
            group["provider"] = json!({"template": "global/instanceTemplates/node"});
        }
        json!({
            "cluster": "demo",
            "credentials": {"token": {"file": self.folder.path().join("secret")}},
            "provider": {"apiUrl": self.url, "project": "demo", "zones": ["us-central1-a"]},
            "nodeGroups": [group],
            "listInterval": "5s",
            "listLag": "1s",
        })
    }
}

async fn answer(
    State(project): State<Arc<Mutex<Project>>>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let mut project = project.lock().unwrap();
    project.authorization = headers["authorization"].to_str().unwrap().to_owned();
    // The checker tries such a token, and expects a refusal.
    if project.authorization.starts_with("Bearer wrong-") {
        return (StatusCode::UNAUTHORIZED, Json(Value::Null));
    }
    if let Some(status) = project.refuse_with {
        return (status, Json(Value::Null));
    }
    let path = uri.path().trim_start_matches(ZONE);
    let result = match (project.fail_with, query.get("requestId")) {
        (Some(failure), _) => Err(failure),
        (None, None) => project
            .read(path)
            .ok_or((StatusCode::NOT_FOUND, "notFound")),
        (None, Some(id)) => {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let result = project.write(id, &method, path, body);
            if project.fail_after_writes > 0 {
                project.fail_after_writes -= 1;
                Err((StatusCode::INTERNAL_SERVER_ERROR, "backendError"))
            } else {
                result
            }
        }
    };
    match result {
        Ok(body) => (StatusCode::OK, Json(body)),
        Err((status, reason)) => {
            let error = json!({"message": path, "errors": [{"reason": reason}]});
            (status, Json(json!({"error": error})))
        }
    }
}

impl Project {
    fn new() -> Self {
        let image = "projects/cos-cloud/global/images/family/cos-stable";
        let source = json!({"sourceImage": image, "diskSizeGb": "100"});
        let template = json!({
            "machineType": "e2-standard-2",
            "disks": [{"boot": true, "autoDelete": true, "initializeParams": source}],
            "labels": {"team": "shop"},
            "metadata": {"items": [{"key": "startup-script", "value": "echo hello"}]},
        });
        Self {
            template,
            stock: usize::MAX,
            ..Self::default()
        }
    }

    fn read(&self, path: &str) -> Option<Value> {
        let all = |things: &BTreeMap<_, Value>| things.values().cloned().collect::<Value>();
        let machine_type = json!({"name": "e2-standard-2", "guestCpus": 2, "memoryMb": 8192});
        let group = json!({
            "id": "1",
            "name": "web",
            "baseInstanceName": "web",
            "targetSize": self.members.len(),
            "instanceTemplate": format!("https://compute.invalid/compute/v1{TEMPLATE}"),
        });
        Some(match path.split('/').collect::<Vec<_>>()[..] {
            _ if path == TEMPLATE => json!({"properties": self.template}),
            ["machineTypes"] => json!({"items": [machine_type]}),
            ["machineTypes", "e2-standard-2"] => machine_type,
            ["instances"] => json!({"items": self.listed_instances()}),
            ["instances", name] => self.instances.get(name)?.clone(),
            ["instanceGroupManagers"] => json!({"items": [group]}),
            ["instanceGroupManagers", "web"] => group,
            [_, "web", "listManagedInstances"] => json!({"managedInstances": all(&self.members)}),
            ["operations", name, "wait"] => self.operations.get(name)?.clone(),
            _ => return None,
        })
    }

    fn listed_instances(&self) -> Vec<&Value> {
        let is_late = |name: &String| self.listed_from.get(name) > Some(&Instant::now());
        let listed = self.instances.iter().filter(|(name, _)| !is_late(name));
        listed.map(|(_, instance)| instance).collect()
    }

    fn write(
        &mut self,
        id: &str,
        method: &Method,
        path: &str,
        mut body: Value,
    ) -> Result<Value, (StatusCode, &'static str)> {
        if let Some(original) = self.operations.get(id) {
            return Ok(original.clone());
        }
        let (missing, taken) = (
            (StatusCode::NOT_FOUND, "notFound"),
            (StatusCode::CONFLICT, "alreadyExists"),
        );
        let sold_out = json!({"errors": [
            {"code": "ZONE_RESOURCE_POOL_EXHAUSTED", "message": "The zone has no such machines."},
        ]});
        let name_in = |thing: &Value| thing["name"].as_str().unwrap().to_owned();
        let batch = body["instances"].as_array().cloned().unwrap_or_default();
        let mut operation = json!({"name": id, "status": "DONE"});

        match (method.as_str(), &path.split('/').collect::<Vec<_>>()[..]) {
            _ if batch.len() > 1000 => return Err((StatusCode::BAD_REQUEST, "invalid")),
            ("POST", ["instances"]) if self.instances.contains_key(&name_in(&body)) => {
                return Err(taken);
            }
            ("POST", ["instances"]) if self.stock == 0 => operation["error"] = sold_out,
            ("POST", ["instances"]) => {
                self.stock -= 1;
                body["status"] = json!("RUNNING");
                let listed_from = Instant::now() + self.list_lag;
                self.listed_from.insert(name_in(&body), listed_from);
                self.instances.insert(name_in(&body), body);
            }
            ("DELETE", ["instances", name]) => drop(self.instances.remove(*name).ok_or(missing)?),
            ("POST", [_, "web", "createInstances"]) => {
                if batch
                    .iter()
                    .any(|new| self.members.contains_key(&name_in(new)))
                {
                    return Err(taken);
                }
                for mut member in batch {
                    if self.stock == 0 {
                        member["currentAction"] = json!("CREATING");
                        member["lastAttempt"] = json!({"errors": sold_out});
                    } else {
                        self.stock -= 1;
                        let link = format!("{ZONE}instances/{}", name_in(&member));
                        member["instance"] = json!(link);
                        member["currentAction"] = json!("NONE");
                        member["instanceStatus"] = json!("RUNNING");
                    }
                    self.members.insert(name_in(&member), member);
                }
            }
            ("POST", [_, "web", "deleteInstances"]) => {
                for link in &batch {
                    let name = link.as_str().unwrap().rsplit('/').next().unwrap();
                    self.members.remove(name);
                }
            }
            _ => return Err(missing),
        }
        self.operations.insert(id.to_owned(), operation);
        Ok(json!({"name": id, "status": "PENDING"}))
    }
}
