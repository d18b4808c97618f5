//! The stores that lists are answered from.

use std::time::Duration;

use futures_util::{StreamExt, pin_mut};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::{
        WatchStreamExt,
        reflector::{Store, store::Writer},
        watcher,
    },
};
use scalewright::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    api::Management,
    errors::read_error,
    model::{Kind, Object},
    scope::Scope,
};

/// A watch is renewed this often, which bounds how long a dead connection can look quiet.
const WATCH_SECONDS: u32 = 60;
/// An API server answers 429 while it fills its own cache of a kind. It gets this many seconds.
const MOST_WAITS: u32 = 10;

/// `None` until the first list is complete.
type Health = Option<Result<()>>;

/// One watch for each kind and namespace. Dropping it ends them.
pub struct Watches(Vec<Watch>);

struct Watch {
    kind: Kind,
    store: Store<DynamicObject>,
    health: watch::Receiver<Health>,
    _task: AbortOnDropHandle<()>,
}

impl Watches {
    pub fn start(management: &Management, scope: &Scope) -> Self {
        let mut watches = Vec::new();
        for (&kind, resource) in &management.resources {
            for namespace in scope.namespaces() {
                let client = management.client.clone();
                let api = match namespace {
                    Some(namespace) => Api::namespaced_with(client, namespace, resource),
                    None => Api::all_with(client, resource),
                };
                watches.push(Watch::start(kind, api, resource));
            }
        }
        Self(watches)
    }

    /// Waits until every store is full, and fails if any is no longer kept up to date.
    pub async fn check(&self) -> Result<()> {
        for watch in &self.0 {
            let mut health = watch.health.clone();
            let known = health.wait_for(Option::is_some).await;
            let health = known.ok().and_then(|health| health.clone());
            health
                .unwrap_or_else(|| Err(Error::new(ErrorKind::Unavailable, "a watch has ended")))?;
        }
        Ok(())
    }

    pub fn all(&self, kind: Kind) -> Vec<Object> {
        let watches = self.0.iter().filter(|watch| watch.kind == kind);
        watches.flat_map(|watch| watch.store.state()).collect()
    }
}

impl Watch {
    fn start(kind: Kind, api: Api<DynamicObject>, resource: &ApiResource) -> Self {
        let writer = Writer::new(resource.clone());
        let (report, health) = watch::channel(None);
        Self {
            kind,
            store: writer.as_reader(),
            health,
            _task: AbortOnDropHandle::new(tokio::spawn(follow(kind, api, writer, report))),
        }
    }
}

/// Fills a store until its watch fails. A store whose watch is failing looks like any other, so
/// the error is reported, and the next list starts afresh.
async fn follow(
    kind: Kind,
    api: Api<DynamicObject>,
    writer: Writer<DynamicObject>,
    report: watch::Sender<Health>,
) {
    let config = watcher::Config::default().timeout(WATCH_SECONDS);
    let events = watcher(api, config).modify(slim).reflect(writer);
    pin_mut!(events);
    let mut waits = 0;
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::InitDone) => drop(report.send_replace(Some(Ok(())))),
            Ok(_) => waits = 0,
            // The server has forgotten where the watch was. The watcher lists again by itself.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {
                report.send_replace(None);
            }
            Err(error) => {
                let error = watch_error(kind, &error);
                waits += 1;
                if error.kind() != ErrorKind::RateLimited || waits > MOST_WAITS {
                    report.send_replace(Some(Err(error)));
                    return;
                }
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

fn watch_error(kind: Kind, error: &watcher::Error) -> Error {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    let what = format!("watching {}s", kind.name());
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            read_error(&what, error)
        }
        WatchError(status) => read_error(&what, &kube::Error::Api(status.clone())),
        error => Error::new(ErrorKind::Unavailable, format!("{what}: {error}")),
    }
}

/// Drops the bulk of an object, which nothing here reads.
fn slim(object: &mut DynamicObject) {
    object.metadata.managed_fields = None;
    for place in ["/status", "/status/deprecated/v1beta1"] {
        if let Some(Value::Object(status)) = object.data.pointer_mut(place) {
            status.retain(|key, _| !["conditions", "v1beta2"].contains(&key.as_str()));
        }
    }
}
