//! The parts of OpenStack's JSON that the provider reads.

use std::{collections::BTreeMap, time::Duration};

use scalewright::{Error, Result};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Token {
    issued_at: String,
    expires_at: String,
    pub project: Named,
    catalog: Vec<Service>,
}

#[derive(Deserialize)]
struct Service {
    r#type: String,
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
pub struct Endpoint {
    interface: String,
    region: Option<String>,
    pub url: String,
}

impl Token {
    /// Both times are by Keystone's clock, so ours may differ from it.
    pub fn lifetime(&self) -> Result<Duration> {
        let times = [&self.issued_at, &self.expires_at].map(|it| humantime::parse_rfc3339(it));
        let [Ok(issued), Ok(expires)] = times else {
            return Err(Error::invalid("the token's times are not in RFC 3339"));
        };
        Ok(expires.duration_since(issued).unwrap_or_default())
    }

    pub fn endpoints(&self, service: &str, interface: &str) -> impl Iterator<Item = &Endpoint> {
        let services = self.catalog.iter().filter(move |it| it.r#type == service);
        let endpoints = services.flat_map(|service| &service.endpoints);
        endpoints.filter(move |it| it.interface == interface)
    }
}

impl Endpoint {
    pub fn region(&self) -> &str {
        self.region.as_deref().unwrap_or_default()
    }
}

/// A project, a network, a server group, or a server that was just accepted.
#[derive(Deserialize)]
pub struct Named {
    pub id: String,
    pub name: Option<String>,
}

/// A page of servers or of flavors.
#[derive(Deserialize)]
pub struct Page<T> {
    #[serde(alias = "servers", alias = "flavors")]
    pub items: Vec<T>,
    /// Present if there may be another page.
    #[serde(default, alias = "servers_links", alias = "flavors_links")]
    pub links: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
pub struct Server {
    pub id: String,
    pub name: String,
    pub status: String,
    pub metadata: BTreeMap<String, String>,
    #[serde(rename = "OS-EXT-STS:task_state")]
    pub task: Option<String>,
    #[serde(rename = "OS-SRV-USG:launched_at")]
    pub launched_at: Option<String>,
    pub fault: Option<Problem>,
}

/// A server's fault, or the inside of a refusal.
#[derive(Deserialize)]
pub struct Problem {
    pub message: String,
}

#[derive(Deserialize)]
pub struct Flavor {
    pub id: String,
    pub name: String,
    pub vcpus: u32,
    /// In MiB.
    pub ram: u32,
    /// In GiB. It is zero for a flavor that boots only from a volume.
    pub disk: u32,
    #[serde(default)]
    pub extra_specs: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Zone {
    pub zone_name: String,
    pub zone_state: ZoneState,
}

#[derive(Deserialize)]
pub struct ZoneState {
    pub available: bool,
}

#[derive(Deserialize)]
pub struct Image {
    pub id: String,
    /// In GiB.
    pub min_disk: u32,
    /// In bytes, once the image is unpacked.
    pub virtual_size: Option<u64>,
    pub architecture: Option<String>,
}
