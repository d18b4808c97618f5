//! A bare HTTP client, which can see a hang-up and leave out `Content-Length`.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::time::Duration;

use scalewright_sim::{Cloud, Setting, Simulator};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub const CLOUDS: [Cloud; 2] = [Cloud::DigitalOcean, Cloud::Gce];
pub const ZONE: &str = "/compute/v1/projects/demo/zones/us-central1-a";

pub struct Client {
    pub cloud: Cloud,
    sim: Simulator,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// 0 when the connection closed with nothing sent.
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    /// Null unless the body is JSON.
    pub body: Value,
}

impl Deref for Client {
    type Target = Simulator;

    fn deref(&self) -> &Simulator {
        &self.sim
    }
}

impl Client {
    pub async fn start(cloud: Cloud) -> Self {
        Self {
            cloud,
            sim: Simulator::start(cloud).await.unwrap(),
        }
    }

    pub fn on(&self, switch: &str, value: impl Into<Value>) {
        self.set(Setting::new(switch).value(value)).unwrap();
    }

    pub fn pass(&self, seconds: u64) {
        self.advance(Duration::from_secs(seconds)).unwrap();
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send("GET", path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, Value::Null).await
    }

    /// A path with no leading slash lies in Compute Engine's usual zone.
    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let headers = format!(
            "Authorization: Bearer {}\r\nContent-Length: {}\r\n",
            self.token(),
            body.len()
        );
        self.raw(method, path, &headers, &body).await
    }

    pub async fn raw(&self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        let path = if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{ZONE}/{path}")
        };
        let address = self.url().replace("http://", "");
        let mut stream = TcpStream::connect(&address).await.unwrap();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{headers}\r\n{body}"
        );
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).await.unwrap();
        if text.is_empty() {
            return Reply::default();
        }
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        Reply {
            status: head.split(' ').nth(1).unwrap().parse().unwrap(),
            headers: headers
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            body: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    /// Asks for one machine of this name.
    pub async fn create(&self, name: &str) -> Reply {
        match self.cloud {
            Cloud::Gce => self.insert("", json!({ "name": name })).await,
            _ => {
                self.post("/v2/droplets", droplet(json!({ "name": name })))
                    .await
            }
        }
    }

    pub async fn insert(&self, query: &str, body: Value) -> Reply {
        self.post(
            &format!("instances?sourceInstanceTemplate=global/instanceTemplates/demo-node{query}"),
            body,
        )
        .await
    }

    pub async fn list(&self) -> Reply {
        self.get(if self.cloud == Cloud::Gce {
            "instances"
        } else {
            "/v2/droplets"
        })
        .await
    }

    /// The path of the machine of this name, which may be gone.
    pub fn path_of(&self, name: &str) -> String {
        let inventory = self.inventory();
        let machine = inventory
            .machines
            .iter()
            .chain(&inventory.deleted)
            .find(|machine| machine.name == name)
            .unwrap();
        match self.cloud {
            Cloud::Gce => format!("instances/{name}"),
            _ => format!("/v2/droplets/{}", machine.id),
        }
    }
}

impl Reply {
    /// The names in a list, whatever the cloud calls it.
    pub fn names(&self) -> Vec<&str> {
        assert_eq!(self.status, 200, "{self:?}");
        let list = ["droplets", "items", "managedInstances"]
            .iter()
            .find_map(|key| self.body[key].as_array());
        list.into_iter()
            .flatten()
            .map(|item| item["name"].as_str().unwrap())
            .collect()
    }
}

/// A valid create request, with these fields added or replaced.
pub fn droplet(fields: Value) -> Value {
    let mut body = json!({ "size": "s-2vcpu-4gb", "region": "nyc3", "image": "debian-12-x64", "tags": ["mine"] });
    body.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    body
}

pub fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
