//! The calls to Nova, Neutron and Glance. Only Nova is ever asked to change anything.

use std::{collections::BTreeMap, sync::Arc};

use scalewright::{
    Error, ErrorKind, Result,
    http::{Api, all_pages},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    auth::Keystone,
    model::{Flavor, Image, Named, Page, Server, Zone},
};

/// The first that takes a boot volume's type. It came with the release Stein.
const NOVA_VERSION: &str = "compute 2.67";

#[derive(Debug)]
pub struct Client {
    pub keystone: Arc<Keystone>,
}

impl Client {
    /// All of the project's servers, since Nova cannot filter by metadata.
    pub async fn servers(&self) -> Result<Vec<Server>> {
        self.pages("servers/detail", |it: &Server| &it.id).await
    }

    pub async fn server(&self, id: &str) -> Result<Option<Server>> {
        let (nova, path) = (self.nova().await?, format!("servers/{id}"));
        nova.get(&path).field("server").send_optional().await
    }

    pub async fn create(&self, order: &Value) -> Result<Named> {
        let nova = self.nova().await?;
        nova.post("servers")
            .json(order)
            .field("server")
            .send()
            .await
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        let nova = self.nova().await?;
        nova.delete(&format!("servers/{id}")).send().await
    }

    pub async fn flavors(&self) -> Result<Vec<Flavor>> {
        self.pages("flavors/detail", |it: &Flavor| &it.id).await
    }

    pub async fn zones(&self) -> Result<Vec<Zone>> {
        let nova = self.nova().await?;
        let request = nova.get("os-availability-zone");
        request.field("availabilityZoneInfo").send().await
    }

    pub async fn image(&self, wanted: &str) -> Result<Image> {
        let glance = self.keystone.api("image").await?;
        let request = glance.get("v2/images").query(key_of(wanted), wanted);
        only("image", wanted, request.field("images").send().await?)
    }

    pub async fn network(&self, wanted: &str) -> Result<Named> {
        let neutron = self.keystone.api("network").await?;
        let request = neutron.get("v2.0/networks").query(key_of(wanted), wanted);
        only("network", wanted, request.field("networks").send().await?)
    }

    pub async fn server_group(&self, wanted: &str) -> Result<Named> {
        let nova = self.nova().await?;
        let request = nova.get("os-server-groups").field("server_groups");
        let mut groups: Vec<Named> = request.send().await?;
        groups.retain(|it| it.id == wanted || it.name.as_deref() == Some(wanted));
        only("server group", wanted, groups)
    }

    async fn nova(&self) -> Result<Api> {
        let api = self.keystone.api("compute").await?;
        Ok(api.with_header("openstack-api-version", NOVA_VERSION))
    }

    /// A page links to the next, but fetching that link could send the token anywhere.
    async fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        id: fn(&T) -> &String,
    ) -> Result<Vec<T>> {
        let nova = &self.nova().await?;
        let items = all_pages(|markers: Option<Vec<String>>| async move {
            let mut markers = markers.unwrap_or_default();
            let request = match markers.last() {
                Some(marker) => nova.get(path).query("marker", marker),
                None => nova.get(path),
            };
            let Page { items, links } = request.send().await?;
            if links.is_empty() || items.is_empty() {
                return Ok((items, None));
            }
            // After a marker that is just being scheduled, Nova starts again from the top. So the
            // next marker must be a new one, and an item may come twice.
            let unused = items.iter().map(id).rfind(|it| !markers.contains(it));
            let busy = || Error::new(ErrorKind::Unavailable, "Nova keeps repeating one page");
            markers.push(unused.ok_or_else(busy)?.clone());
            Ok((items, Some(markers)))
        });
        let by_id = items.await?.into_iter().map(|it| (id(&it).clone(), it));
        Ok(BTreeMap::from_iter(by_id).into_values().collect())
    }
}

pub fn is_uuid(text: &str) -> bool {
    let is_allowed = |c| matches!(c, '0'..='9' | 'a'..='f' | '-');
    text.chars().all(is_allowed) && text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}

fn key_of(name_or_id: &str) -> &'static str {
    if is_uuid(name_or_id) { "id" } else { "name" }
}

/// Names need not be unique, and another project can share a network or an image of any name.
fn only<T>(kind: &str, wanted: &str, found: Vec<T>) -> Result<T> {
    let problem = match <[T; 1]>::try_from(found) {
        Ok([one]) if !wanted.is_empty() => return Ok(one),
        Err(several) if several.len() > 1 => {
            format!("{wanted:?} names more than one {kind}: give its ID")
        }
        _ => format!("the project can see no {kind} {wanted:?}"),
    };
    Err(Error::invalid(problem))
}
