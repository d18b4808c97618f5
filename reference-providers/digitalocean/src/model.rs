//! The API's JSON, cut down to the fields in use. A field that nobody reads cannot break a list.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Droplet {
    pub id: u64,
    pub name: String,
    pub status: Status,
    /// Empty or absent when the token lacks `tag:read`.
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    New,
    Active,
    Off,
    /// Destroyed, though the API still shows it.
    Archive,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub struct Action {
    #[serde(rename = "type")]
    kind: String,
    pub status: String,
    resource_type: Option<String>,
    resource_id: Option<u64>,
}

impl Action {
    pub fn creates(&self, droplet_id: u64) -> bool {
        self.kind == "create"
            && self.resource_type.as_deref() == Some("droplet")
            && self.resource_id == Some(droplet_id)
    }
}

#[derive(Deserialize)]
pub struct Tag {
    pub name: String,
    #[serde(default)]
    resources: Value,
}

impl Tag {
    /// True unless the cloud says that it is on nothing.
    pub fn is_in_use(&self) -> bool {
        self.resources["count"] != 0
    }
}

#[derive(Deserialize)]
pub struct Image {
    /// In GiB.
    pub min_disk_size: Option<u32>,
    pub regions: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
pub struct Vpc {
    pub region: String,
}

#[derive(Deserialize)]
pub struct Size {
    pub slug: String,
    pub vcpus: u32,
    /// In MiB.
    pub memory: u32,
    /// In GiB.
    pub disk: u32,
    pub price_hourly: f64,
    pub available: bool,
    pub regions: Vec<String>,
    pub gpu_info: Option<Gpus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Gpus {
    pub count: u32,
    pub model: String,
}

#[derive(Deserialize)]
pub struct Region {
    pub slug: String,
    pub available: bool,
    pub sizes: Vec<String>,
}

#[derive(Deserialize)]
pub struct Account {
    /// The token's user, who may belong to several teams.
    pub uuid: String,
    pub team: Option<Team>,
}

#[derive(Deserialize)]
pub struct Team {
    pub uuid: String,
}

#[derive(Deserialize)]
pub struct Page<T> {
    /// It has no default, so that a stranger's `{}` is an error and not an empty list.
    #[serde(alias = "droplets", alias = "tags", alias = "sizes", alias = "regions")]
    pub items: Vec<T>,
    pub meta: Meta,
}

#[derive(Deserialize)]
pub struct Meta {
    pub total: usize,
}

#[derive(Deserialize)]
pub struct ErrorBody {
    pub id: String,
    pub message: String,
}
