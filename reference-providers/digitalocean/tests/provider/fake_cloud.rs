//! Just enough of the cloud's API for the tests. Edit it as you edit `src/api.rs`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::{Path, Query, Request, State},
    http::StatusCode,
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::get,
};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::{net::TcpListener, time::Instant};

/// Lists have several pages even in a small test.
const LARGEST_PAGE: usize = 3;

pub struct FakeCloud {
    cloud: Shared,
    /// The only configuration that the tests connect with. It comes from here and not from
    /// `config.yaml`, so that no edit to that file can give a test a real URL or a real token.
    pub config: String,
    _token: NamedTempFile,
}

/// What the cloud holds, and how it misbehaves.
#[derive(Default)]
pub struct Cloud {
    /// By ID. Each is its create request, with an `id` and a `status`.
    pub droplets: BTreeMap<u64, Value>,
    /// Every tag that a create has named, until it is deleted.
    pub tags: BTreeSet<String>,
    /// The answer to every create, with a 422.
    pub refusal: Option<&'static str>,
    /// Keeps new droplets `new`, each with one action like this.
    pub stuck_with: Option<Value>,
    /// Deletes this droplet once the first page of a list has been sent.
    pub delete_between_pages: Option<u64>,
    /// The next create makes its droplet, and then answers with this status.
    pub fail_after_create: Option<StatusCode>,
    /// The answer to every read or delete of one droplet. Lists still work.
    pub fail_by_id: Option<StatusCode>,
    /// How long a new droplet is missing from lists.
    pub list_lag: Duration,
    listed_from: BTreeMap<u64, Instant>,
    made: u64,
}

type Shared = Arc<Mutex<Cloud>>;
type Params = Query<BTreeMap<String, String>>;

impl FakeCloud {
    pub async fn start() -> Self {
        let cloud = Shared::default();
        let routes = Router::new()
            .route("/v2/account", get(account))
            .route("/v2/sizes", get(sizes))
            .route("/v2/regions", get(regions))
            .route("/v2/droplets", get(list).post(create))
            .route("/v2/droplets/{id}", get(read).delete(delete))
            .route("/v2/actions", get(actions))
            .route("/v2/droplets/{id}/actions", get(actions))
            .route("/v2/images/{id}", get(image))
            .route("/v2/tags", get(tags))
            .route("/v2/tags/{name}", get(read_tag).delete(delete_tag))
            .layer(from_fn(check_token))
            .with_state(cloud.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        // A paused clock jumps to the next timer, which must not be a request's timeout.
        tokio::spawn(async {
            loop {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });

        let token = NamedTempFile::new().unwrap();
        std::fs::write(&token, "fake-token").unwrap();
        let config = json!({
            "cluster": "test",
            "credentials": {"token": {"file": token.path()}},
            "provider": {"apiUrl": format!("http://{address}")},
            "nodeGroups": [{
                "id": "web", "instanceType": "small", "zone": "nyc3", "maxSize": 5,
                "provider": {"image": "42", "sshKeys": ["7", "3b:16"], "tags": ["firewall"]},
            }],
        });
        Self {
            cloud,
            config: config.to_string(),
            _token: token,
        }
    }

    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock().unwrap()
    }
}

async fn check_token(request: Request, next: Next) -> Response {
    if request.headers()["authorization"] != "Bearer fake-token" {
        return error(StatusCode::UNAUTHORIZED, "unauthorized", "Who are you?");
    }
    next.run(request).await
}

async fn account() -> Json<Value> {
    Json(json!({"account": {"uuid": "the-user", "team": {"uuid": "the-team"}}}))
}

async fn sizes(query: Params) -> Response {
    let small = json!({
        "slug": "small", "vcpus": 2, "memory": 4096, "disk": 80, "price_hourly": 0.04,
        "available": true, "regions": ["nyc3"],
    });
    page("sizes", &[&small], &query)
}

async fn regions(query: Params) -> Response {
    let nyc3 = json!({"slug": "nyc3", "available": true, "sizes": ["small"]});
    page("regions", &[&nyc3], &query)
}

async fn image() -> Json<Value> {
    Json(json!({"image": {"min_disk_size": 20, "regions": ["nyc3"]}}))
}

async fn list(State(cloud): State<Shared>, query: Params) -> Response {
    let mut cloud = cloud.lock().unwrap();
    let Some(tag) = query.get("tag_name") else {
        return page("droplets", &[], &query);
    };
    let tagged = |droplet: &&Value| has_tag(droplet, tag);
    let is_late = |id| cloud.listed_from.get(id) > Some(&Instant::now());
    let listed = cloud.droplets.iter().filter(|(id, _)| !is_late(*id));
    let droplets: Vec<_> = listed.map(|(_, droplet)| droplet).filter(tagged).collect();
    let answer = page("droplets", &droplets, &query);
    if let Some(id) = cloud.delete_between_pages.take() {
        cloud.droplets.remove(&id);
    }
    answer
}

async fn create(State(cloud): State<Shared>, Json(mut droplet): Json<Value>) -> Response {
    let mut cloud = cloud.lock().unwrap();
    if let Some(message) = cloud.refusal {
        return error(
            StatusCode::UNPROCESSABLE_ENTITY,
            "unprocessable_entity",
            message,
        );
    }
    cloud.made += 1;
    let id = cloud.made;
    droplet["id"] = json!(id);
    droplet["status"] = json!(cloud.stuck_with.as_ref().map_or("active", |_| "new"));
    cloud.droplets.insert(id, droplet.clone());
    let tags: Vec<String> = serde_json::from_value(droplet["tags"].clone()).unwrap();
    cloud.tags.extend(tags);
    let listed_from = Instant::now() + cloud.list_lag;
    cloud.listed_from.insert(id, listed_from);
    if let Some(status) = cloud.fail_after_create.take() {
        return failure(status);
    }
    (StatusCode::ACCEPTED, Json(json!({"droplet": droplet}))).into_response()
}

async fn read(State(cloud): State<Shared>, Path(id): Path<u64>) -> Response {
    let cloud = cloud.lock().unwrap();
    if let Some(status) = cloud.fail_by_id {
        return failure(status);
    }
    match cloud.droplets.get(&id) {
        Some(droplet) => Json(json!({"droplet": droplet})).into_response(),
        None => error(StatusCode::NOT_FOUND, "not_found", "No such droplet."),
    }
}

async fn delete(State(cloud): State<Shared>, Path(id): Path<u64>) -> Response {
    let mut cloud = cloud.lock().unwrap();
    if let Some(status) = cloud.fail_by_id {
        return failure(status);
    }
    match cloud.droplets.remove(&id) {
        Some(_) => StatusCode::NO_CONTENT.into_response(),
        None => error(StatusCode::NOT_FOUND, "not_found", "No such droplet."),
    }
}

async fn actions(State(cloud): State<Shared>) -> Json<Value> {
    let cloud = cloud.lock().unwrap();
    let action = |id: &u64| {
        let mut action = cloud.stuck_with.clone()?;
        action["resource_type"] = json!("droplet");
        action["resource_id"] = json!(id);
        Some(action)
    };
    Json(json!({"actions": Vec::from_iter(cloud.droplets.keys().filter_map(action))}))
}

async fn tags(State(cloud): State<Shared>, query: Params) -> Response {
    let cloud = cloud.lock().unwrap();
    let tags = Vec::from_iter(cloud.tags.iter().map(|name| tag(&cloud, name)));
    page("tags", &Vec::from_iter(&tags), &query)
}

async fn read_tag(State(cloud): State<Shared>, Path(name): Path<String>) -> Json<Value> {
    Json(json!({"tag": tag(&cloud.lock().unwrap(), &name)}))
}

async fn delete_tag(State(cloud): State<Shared>, Path(name): Path<String>) -> StatusCode {
    cloud.lock().unwrap().tags.remove(&name);
    StatusCode::NO_CONTENT
}

fn tag(cloud: &Cloud, name: &str) -> Value {
    let carriers = cloud.droplets.values().filter(|it| has_tag(it, name));
    json!({"name": name, "resources": {"count": carriers.count()}})
}

fn has_tag(droplet: &Value, tag: &str) -> bool {
    droplet["tags"].as_array().unwrap().contains(&json!(tag))
}

fn page(key: &str, items: &[&Value], query: &Params) -> Response {
    let number = |name| query.get(name).map_or(1, |text| text.parse().unwrap());
    let size = LARGEST_PAGE.min(number("per_page"));
    let shown = items.chunks(size).nth(number("page") - 1);
    Json(json!({key: shown.unwrap_or_default(), "meta": {"total": items.len()}})).into_response()
}

/// In the cloud's own shape, so that it reaches the rules of `map_error`.
fn failure(status: StatusCode) -> Response {
    match status {
        StatusCode::FORBIDDEN => error(status, "forbidden", "You may not do that."),
        _ => error(status, "server_error", "Something went wrong."),
    }
}

fn error(status: StatusCode, id: &str, message: &str) -> Response {
    (status, Json(json!({"id": id, "message": message}))).into_response()
}
