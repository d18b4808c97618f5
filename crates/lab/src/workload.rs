//! Manifests to apply.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::discovery::{Scope, pinned_kind};
use scalewright_client::text::printable;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::Cluster;
use crate::state::{TICK, describe};

/// How long a new kind or namespace may take to become usable.
const SETTLING: Duration = Duration::from_secs(10);

/// Kubernetes objects of any kind, in the order in which they are applied.
#[derive(Clone, Debug)]
pub struct Workload {
    objects: Vec<Object>,
}

#[derive(Clone, Debug)]
struct Object {
    kind: GroupVersionKind,
    name: String,
    manifest: Value,
}

impl Workload {
    /// Reads YAML or JSON, with any number of documents and `List`s.
    pub fn parse(text: &str) -> Result<Self> {
        let mut manifests = Vec::new();
        for document in serde_saphyr::from_multiple::<Value>(text)? {
            match document["items"].as_array() {
                Some(items) if document["kind"] == "List" => manifests.extend_from_slice(items),
                _ => manifests.push(document),
            }
        }
        manifests.retain(|manifest| !manifest.is_null());
        Self::of(manifests)
    }

    pub(crate) fn of(manifests: Vec<Value>) -> Result<Self> {
        ensure!(!manifests.is_empty(), "it holds no Kubernetes object");
        let object = |(manifest, number): (Value, usize)| {
            Object::new(manifest).with_context(|| format!("object {number}"))
        };
        let objects = manifests.into_iter().zip(1..).map(object);
        Ok(Self {
            objects: objects.collect::<Result<_>>()?,
        })
    }

    pub(crate) fn without(mut self, kinds: &[&str]) -> Self {
        self.objects
            .retain(|object| !kinds.contains(&&*object.kind.kind));
        self
    }

    /// Creates or updates the objects, as `kubectl apply --server-side` does.
    pub async fn apply(&self, cluster: &Cluster) -> Result<()> {
        for object in &self.objects {
            let start = Instant::now();
            while let Err(error) = object.apply(cluster).await {
                let is_invalid =
                    matches!(&error, kube::Error::Api(status) if !matches!(status.code, 403 | 404));
                if is_invalid || start.elapsed() > SETTLING {
                    return Err(object.failed("apply", error));
                }
                sleep(TICK).await;
            }
        }
        Ok(())
    }

    /// Deletes the objects, last first. What they own goes soon after.
    pub async fn delete(&self, cluster: &Cluster) -> Result<()> {
        for object in self.objects.iter().rev() {
            let delete = async {
                object
                    .api(cluster)
                    .await?
                    .delete_opt(&object.name, &DeleteParams::background())
                    .await
            };
            delete
                .await
                .map_err(|error| object.failed("delete", error))?;
        }
        Ok(())
    }
}

impl Object {
    fn new(manifest: Value) -> Result<Self> {
        let field = |pointer: &str| {
            let text = manifest.pointer(pointer).and_then(Value::as_str);
            text.with_context(|| format!("it has no {}", pointer[1..].replace('/', ".")))
        };
        let api_version = field("/apiVersion")?;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let kind = GroupVersionKind::gvk(group, version, field("/kind")?);
        Ok(Self {
            kind,
            name: field("/metadata/name")?.to_owned(),
            manifest,
        })
    }

    async fn apply(&self, cluster: &Cluster) -> kube::Result<()> {
        let params = PatchParams::apply("scalewright-lab")
            .force()
            .validation_strict();
        self.api(cluster)
            .await?
            .patch(&self.name, &params, &Patch::Apply(&self.manifest))
            .await
            .map(drop)
    }

    async fn api(&self, cluster: &Cluster) -> kube::Result<Api<DynamicObject>> {
        let client = cluster.client();
        let (resource, capabilities) = pinned_kind(&client, &self.kind).await?;
        let namespace = self.manifest["metadata"]["namespace"]
            .as_str()
            .unwrap_or("default");
        Ok(match capabilities.scope {
            Scope::Cluster => Api::all_with(client, &resource),
            Scope::Namespaced => Api::namespaced_with(client, namespace, &resource),
        })
    }

    fn failed(&self, verb: &str, error: kube::Error) -> anyhow::Error {
        anyhow!(printable(&format!(
            "cannot {verb} {} {}: {}",
            self.kind.kind,
            self.name,
            describe(&error.into())
        )))
    }
}
