//! The API's JSON, cut down to the fields in use. A field that nobody reads cannot break a list.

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
    pub kind: String,
    pub status: String,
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
    #[serde(
        alias = "droplets",
        alias = "actions",
        alias = "sizes",
        alias = "regions"
    )]
    pub items: Vec<T>,
    #[serde(default)]
    pub links: Value,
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
