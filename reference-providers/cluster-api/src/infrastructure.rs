//! Reads the infrastructure templates that groups refer to.
//!
//! They are not watched: their kinds are not known in advance, and a watch on a kind that the
//! role forbids would never become ready.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{StreamExt, stream};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject},
};
use scalewright::{Error, ErrorKind, Result};
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::{
    api::{served_kinds, served_versions},
    errors::read_error,
    model::{Family, namespace, text},
};

/// A template's status is written once, soon after the template is made.
const FRESH_FOR: Duration = Duration::from_secs(30);
/// How long a list waits for templates. It reads the rest next time.
const PATIENCE: Duration = Duration::from_secs(10);
const CONCURRENT_READS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Reference {
    group: String,
    /// v1beta2 leaves it out.
    version: Option<String>,
    kind: String,
    namespace: String,
    name: String,
}

impl Reference {
    fn of(family: &Family) -> Option<Self> {
        let field = |name| {
            let pointer = format!("/spec/template/spec/infrastructureRef/{name}");
            text(&family.object, &pointer)
        };
        let (group, version) = match field("apiVersion").and_then(|text| text.split_once('/')) {
            Some((group, version)) => (group, Some(version.to_owned())),
            None => (field("apiGroup")?, None),
        };
        Some(Self {
            group: group.to_owned(),
            version,
            kind: field("kind")?.to_owned(),
            namespace: namespace(&family.object).to_owned(),
            name: field("name")?.to_owned(),
        })
    }
}

struct Reading {
    at: Instant,
    status: Result<Value>,
    /// Kept so that the next reading needs no discovery.
    resource: Option<ApiResource>,
}

/// The last reading of each template.
#[derive(Default)]
pub struct Infrastructure(Mutex<HashMap<Reference, Reading>>);

impl Infrastructure {
    /// The `status` of a group's template, as last read.
    pub fn status(&self, family: &Family) -> Result<Value> {
        let Some(reference) = Reference::of(family) else {
            return Ok(Value::Null);
        };
        match self.readings().get(&reference) {
            Some(reading) => reading.status.clone(),
            None => Err(Error::new(
                ErrorKind::Unavailable,
                "the API server has not answered",
            )),
        }
    }

    /// Reads the templates of these groups where the last reading is old.
    pub async fn refresh(&self, client: &Client, families: &[Family]) {
        let mut due = HashMap::new();
        for reference in families.iter().filter_map(Reference::of) {
            match self.readings().get(&reference) {
                Some(last) if last.at.elapsed() < FRESH_FOR => None,
                last => due.insert(reference, last.and_then(|last| last.resource.clone())),
            };
        }
        let reads = stream::iter(due)
            .for_each_concurrent(CONCURRENT_READS, |(reference, resource)| {
                self.read(client, reference, resource)
            });
        let _ = timeout(PATIENCE, reads).await;
    }

    /// Forgets the templates that none of these groups uses.
    pub fn keep_only(&self, families: &[Family]) {
        let mut readings = self.readings();
        let used = families.iter().filter_map(Reference::of);
        *readings = used
            .filter_map(|reference| readings.remove_entry(&reference))
            .collect();
    }

    async fn read(&self, client: &Client, reference: Reference, known: Option<ApiResource>) {
        let (status, resource) = match fetch(client, &reference, known).await {
            Ok((status, resource)) => (Ok(status), Some(resource)),
            Err(error) => (Err(error), None),
        };
        let mut readings = self.readings();
        // A passing failure must not make an empty group vanish.
        let passing = status
            .as_ref()
            .is_err_and(|error| error.kind().is_retried());
        if passing
            && readings
                .get(&reference)
                .is_some_and(|last| last.status.is_ok())
        {
            return;
        }
        let at = Instant::now();
        readings.insert(
            reference,
            Reading {
                at,
                status,
                resource,
            },
        );
    }

    fn readings(&self) -> MutexGuard<'_, HashMap<Reference, Reading>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn fetch(
    client: &Client,
    reference: &Reference,
    known: Option<ApiResource>,
) -> Result<(Value, ApiResource)> {
    let resource = match known {
        Some(resource) => resource,
        None => discover(client, reference).await?,
    };
    let api =
        Api::<DynamicObject>::namespaced_with(client.clone(), &reference.namespace, &resource);
    let what = format!("reading {} {}", reference.kind, reference.name);
    let template = api.get(&reference.name).await;
    let template = template.map_err(|error| read_error(&what, &error))?;
    Ok((template.data["status"].clone(), resource))
}

/// Asks the server, since a plural cannot be guessed and the preferred version may lack the kind.
async fn discover(client: &Client, reference: &Reference) -> Result<ApiResource> {
    let Reference { group, kind, .. } = reference;
    let mut versions = served_versions(client, group).await?;
    // The version in a v1beta1 reference comes first, but may have been retired since.
    versions.sort_by_key(|version| Some(version) != reference.version.as_ref());
    for version in versions {
        let kinds = served_kinds(client, group, &version).await?;
        if let Some(resource) = kinds.into_iter().find(|resource| resource.kind == *kind) {
            return Ok(resource);
        }
    }
    let problem = format!("the API server has no kind {kind} in {group}");
    Err(Error::new(ErrorKind::NotFound, problem))
}
