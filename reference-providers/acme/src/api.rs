//! Acme's HTTP API.

// ANCHOR: types
use std::{hash::Hash, time::Duration};

use scalewright::{
    Credential, Error, ErrorKind, Result,
    http::{Api, NumberedPage, Rejection, Request, numbered_pages},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

#[derive(Deserialize)]
pub struct Droplet {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub tags: Vec<String>,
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
    pub regions: Vec<String>,
}
// ANCHOR_END: types

// ANCHOR: client
pub struct Client(Api);

impl Client {
    pub fn new(url: &str, token: Credential) -> Result<Self> {
        let api = Api::new(url, token, map_error)?;
        Ok(Self(api.with_rate_limit(240, Duration::from_secs(60))))
    }

    pub async fn sizes(&self) -> Result<Vec<Size>> {
        every_page(self.0.get("v2/sizes"), |size: &Size| size.slug.clone()).await
    }

    pub async fn droplets(&self, tag: &str) -> Result<Vec<Droplet>> {
        let request = self.0.get("v2/droplets").query("tag_name", tag);
        every_page(request, |droplet: &Droplet| droplet.id).await
    }

    pub async fn droplet(&self, id: u64) -> Result<Option<Droplet>> {
        let request = self.0.get(&format!("v2/droplets/{id}"));
        request.field("droplet").send_optional().await
    }

    pub async fn create(&self, order: &Value) -> Result<Droplet> {
        let request = self.0.post("v2/droplets").json_without_nulls(order);
        request.field("droplet").send().await
    }

    pub async fn delete(&self, id: u64) -> Result<()> {
        self.0.delete(&format!("v2/droplets/{id}")).send().await
    }
}
// ANCHOR_END: client

// ANCHOR: pages
#[derive(Deserialize)]
struct Page<T> {
    #[serde(alias = "droplets", alias = "sizes")]
    items: Vec<T>,
    meta: Meta,
}

#[derive(Deserialize)]
struct Meta {
    total: usize,
}

async fn every_page<T, K>(list: Request<'_>, key: fn(&T) -> K) -> Result<Vec<T>>
where
    T: DeserializeOwned,
    K: Eq + Hash,
{
    numbered_pages(200, key, |number, size| {
        let request = list.clone().query("page", number).query("per_page", size);
        async move {
            let Page { items, meta } = request.send().await?;
            let total = meta.total;
            Ok(NumberedPage { items, total })
        }
    })
    .await
}
// ANCHOR_END: pages

// ANCHOR: errors
#[derive(Deserialize)]
struct Refusal {
    id: String,
    message: String,
}

pub fn map_error(rejection: &Rejection) -> Error {
    // A proxy or a load balancer may have answered in Acme's place.
    let Some(Refusal { id, message }) = rejection.json() else {
        return rejection.usual_error();
    };
    let kind = match rejection.status() {
        404 if id == "not_found" => ErrorKind::NotFound,
        422 if message.contains("will exceed your") => ErrorKind::QuotaExceeded,
        422 if message.starts_with("Size is not available") => ErrorKind::OutOfStock,
        422 if message.starts_with("Region is not available") => ErrorKind::OutOfStock,
        _ => rejection.usual_kind(),
    };
    Error::new(kind, message)
}
// ANCHOR_END: errors
