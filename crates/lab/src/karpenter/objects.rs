//! Karpenter's kinds, read as JSON.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, ResourceExt};
use serde_json::Value;

#[derive(Clone, Copy, Debug)]
#[allow(clippy::enum_variant_names, reason = "these are the kinds' names")]
pub enum Kind {
    NodeClass,
    NodePool,
    NodeClaim,
}

impl Kind {
    pub fn api(self, client: &Client) -> Api<DynamicObject> {
        let group = match self {
            Self::NodeClass => "scalewright.dev",
            Self::NodePool | Self::NodeClaim => "karpenter.sh",
        };
        let kind = GroupVersionKind::gvk(group, "v1", &format!("{self:?}"));
        Api::all_with(client.clone(), &ApiResource::from_gvk(&kind))
    }

    /// Until the bridge's CRDs are applied, there are none.
    pub async fn list(self, client: &Client) -> Result<Vec<DynamicObject>> {
        match self.api(client).list(&ListParams::default()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            listed => Ok(listed?.items),
        }
    }
}

pub struct Condition<'a>(&'a Value);

impl<'a> Condition<'a> {
    pub fn of(object: &'a DynamicObject, kind: &str) -> Self {
        let mut all = object.data["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        Self(all.find(|one| one["type"] == kind).unwrap_or(&Value::Null))
    }

    pub fn holds(&self) -> bool {
        self.0["status"] == "True"
    }

    pub fn reason(&self) -> &'a str {
        self.0["reason"].as_str().unwrap_or("no status yet")
    }

    /// The reason, and the message if there is one.
    pub fn why(&self) -> String {
        match self.0["message"].as_str().unwrap_or_default() {
            "" => self.reason().to_owned(),
            message => format!("{}: {message}", self.reason()),
        }
    }
}

/// What the bridge tags this cluster's machines with.
pub async fn cluster_uid(client: &Client) -> Result<String> {
    let namespaces = Api::<Namespace>::all(client.clone());
    let system = namespaces.get("kube-system").await?;
    system.uid().context("kube-system has no UID")
}
