//! The control API under `/_sim/`. It needs no token, and no switch affects it.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::server::Shared;
use crate::{Counters, Error, Inventory, Setting, clock};

type Outcome = Result<Json<Value>, BadRequest>;

struct BadRequest(String);

impl From<Error> for BadRequest {
    fn from(error: Error) -> Self {
        Self(error.0)
    }
}

impl IntoResponse for BadRequest {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, Json(json!({ "error": self.0 }))).into_response()
    }
}

pub(crate) fn router() -> Router<Shared> {
    Router::new()
        .route("/switches", get(switches).delete(clear_all))
        .route("/switches/{name}", put(set).delete(clear))
        .route("/inventory", get(inventory))
        .route("/counters", get(counters).delete(reset_counters))
        .route("/clock", get(read_clock).post(advance))
        .route("/token", get(token))
        .route("/actions/{name}", post(act))
}

/// The answer to a path under `/_sim` that no route took. A nested fallback would miss `/_sim/`.
pub(crate) fn not_found(path: &str) -> Option<Response> {
    let error =
        "/_sim/ has switches, switches/NAME, inventory, counters, clock, token and actions/NAME";
    let is_ours = path.split('/').find(|segment| !segment.is_empty()) == Some("_sim");
    is_ours.then(|| (StatusCode::NOT_FOUND, Json(json!({ "error": error }))).into_response())
}

/// Reads JSON whatever the content type, so that a plain `curl -d` works. No body means `{}`.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, BadRequest> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body).map_err(|error| BadRequest(format!("bad request body: {error}")))
}

async fn switches(State(world): State<Shared>) -> Json<Vec<Value>> {
    let world = world.now();
    let describe = |switch: &crate::Switch| {
        json!({
            "name": switch.name,
            "effect": switch.effect,
            "about": switch.about,
            "accepts": switch.accepts(),
            "takes_route": switch.takes_route(),
            "sample": switch.sample(),
            "setting": world.context.switches.setting(switch.name),
        })
    };
    Json(world.cloud.switches().map(describe).collect())
}

async fn set(State(world): State<Shared>, Path(name): Path<String>, body: Bytes) -> Outcome {
    let mut setting: Setting = parse(&body)?;
    setting.name.clone_from(&name);
    let switches = &mut world.now().context.switches;
    switches.set(setting)?;
    Ok(Json(
        json!({ "name": name, "setting": switches.setting(&name) }),
    ))
}

async fn clear(
    State(world): State<Shared>,
    Path(name): Path<String>,
) -> Result<StatusCode, BadRequest> {
    world.now().context.switches.clear(&name)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn clear_all(State(world): State<Shared>) -> StatusCode {
    world.now().context.switches.clear_all();
    StatusCode::NO_CONTENT
}

async fn inventory(State(world): State<Shared>) -> Json<Inventory> {
    Json(world.now().inventory())
}

async fn counters(State(world): State<Shared>) -> Json<Counters> {
    Json(world.now().counters())
}

async fn reset_counters(State(world): State<Shared>) -> StatusCode {
    world.now().reset_counters();
    StatusCode::NO_CONTENT
}

async fn read_clock(State(world): State<Shared>) -> Json<Value> {
    Json(world.now().clock_json())
}

async fn advance(State(world): State<Shared>, body: Bytes) -> Outcome {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Advance {
        advance: f64,
    }
    let Advance { advance } = parse(&body)?;
    let by = clock::from_seconds(advance).ok_or_else(|| {
        BadRequest(format!(
            "`advance` must be seconds, from 0 to 100 years, not {advance}"
        ))
    })?;
    let mut world = world.now();
    world.advance(by)?;
    Ok(Json(world.clock_json()))
}

async fn token(State(world): State<Shared>) -> Json<Value> {
    Json(json!({ "token": world.now().context.token }))
}

async fn act(State(world): State<Shared>, Path(name): Path<String>, body: Bytes) -> Outcome {
    let arguments: Value = parse(&body)?;
    let action = serde_json::from_value(json!({ &name: arguments }))
        .map_err(|error| BadRequest(format!("bad action `{name}`: {error}")))?;
    let mut world = world.now();
    let made = world.act(action)?;
    Ok(Json(match name.as_str() {
        "plant" => json!({ "ids": made }),
        "add-account" | "add-token" => json!({ "token": made.concat() }),
        "rotate-token" => json!({ "token": world.context.token }),
        _ => json!({}),
    }))
}
