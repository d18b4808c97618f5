//! The cloud's HTTP calls. The call that deletes every droplet with a tag is left out on purpose.

use std::{hash::Hash, time::Duration};

use scalewright::{
    Credential, ErrorKind, Result,
    http::{Api, NumberedPage, Request, numbered_pages},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::{
    Settings, map_error,
    model::{Account, Action, Droplet, Image, Page, Region, Size, Tag, Vpc},
};

const LARGEST_PAGE: usize = 200;
/// A list of droplets waits for their actions, and is good without them.
const ACTIONS_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Client {
    api: Api,
}

impl Client {
    // ANCHOR: client
    pub fn new(settings: &Settings, token: Credential) -> Result<Self> {
        let api = Api::new(&settings.api_url, token, map_error)?
            .with_rate_limit(settings.requests_per_minute.get(), Duration::from_secs(60))
            .with_rate_limit(settings.requests_per_hour.get(), Duration::from_secs(3600));
        Ok(Self { api })
    }
    // ANCHOR_END: client

    pub async fn sizes(&self) -> Result<Vec<Size>> {
        pages(self.api.get("v2/sizes"), |it: &Size| it.slug.clone()).await
    }

    pub async fn regions(&self) -> Result<Vec<Region>> {
        pages(self.api.get("v2/regions"), |it: &Region| it.slug.clone()).await
    }

    pub async fn image(&self, id_or_slug: &str) -> Result<Image> {
        let request = self.api.get(&format!("v2/images/{id_or_slug}"));
        request.field("image").send().await
    }

    pub async fn vpc(&self, id: &str) -> Result<Vpc> {
        let request = self.api.get(&format!("v2/vpcs/{id}"));
        request.field("vpc").send().await
    }

    /// `None` if the token works, but lacks `account:read`.
    pub async fn account(&self) -> Result<Option<Account>> {
        match self.api.get("v2/account").field("account").send().await {
            Ok(account) => Ok(Some(account)),
            Err(error) if error.kind() == ErrorKind::Denied => {
                self.check_droplets_are_visible().await.map(|()| None)
            }
            Err(error) => Err(error),
        }
    }

    /// The first page of the whole team's actions, which users report to be the newest.
    pub async fn recent_actions(&self) -> Result<Vec<Action>> {
        self.first_actions("v2/actions").await
    }

    pub async fn actions(&self, id: u64) -> Result<Vec<Action>> {
        self.first_actions(&format!("v2/droplets/{id}/actions"))
            .await
    }

    /// Every droplet that matches one filter.
    pub async fn droplets(&self, key: &'static str, value: &str) -> Result<Vec<Droplet>> {
        let list = self.api.get("v2/droplets").query(key, value);
        pages(list, |droplet: &Droplet| droplet.id).await
    }

    pub async fn droplet(&self, id: u64) -> Result<Option<Droplet>> {
        let request = self.api.get(&format!("v2/droplets/{id}"));
        let found = request.field("droplet").send_optional().await?;
        if found.is_none() {
            // The cloud gives the same 404 for a wrong base URL, and then this fails too.
            self.check_droplets_are_visible().await?;
        }
        Ok(found)
    }

    pub async fn create(&self, order: &Value) -> Result<Droplet> {
        let request = self.api.post("v2/droplets").json_without_nulls(order);
        request.field("droplet").send().await
    }

    pub async fn delete(&self, id: u64) -> Result<()> {
        self.api.delete(&format!("v2/droplets/{id}")).send().await
    }

    pub async fn tags(&self) -> Result<Vec<Tag>> {
        // A tag's count leaves out whatever the token may not read.
        self.check_droplets_are_visible().await?;
        pages(self.api.get("v2/tags"), |tag: &Tag| tag.name.clone()).await
    }

    pub async fn tag(&self, name: &str) -> Result<Option<Tag>> {
        let request = self.api.get(&format!("v2/tags/{name}"));
        request.field("tag").send_optional().await
    }

    pub async fn delete_tag(&self, name: &str) -> Result<()> {
        let request = self.api.delete(&format!("v2/tags/{name}"));
        request.send_optional::<()>().await.map(drop)
    }

    /// Fails unless the token has `tag:read`. Without it the cloud hides tags and reports no error.
    pub async fn check_tags_are_visible(&self, tag: &str) -> Result<()> {
        self.tag(tag).await.map(drop)
    }

    async fn check_droplets_are_visible(&self) -> Result<()> {
        let request = self.api.get("v2/droplets").query("per_page", 1);
        request.send::<Page<IgnoredAny>>().await.map(drop)
    }

    async fn first_actions(&self, path: &str) -> Result<Vec<Action>> {
        let request = self.api.get(path).query("per_page", LARGEST_PAGE);
        let request = request.timeout(ACTIONS_TIMEOUT);
        request.field("actions").send().await
    }
}

// ANCHOR: pages
async fn pages<T, K>(list: Request<'_>, key: fn(&T) -> K) -> Result<Vec<T>>
where
    T: DeserializeOwned,
    K: Eq + Hash,
{
    // Each page links to the next, but fetching that link could send the token anywhere.
    numbered_pages(LARGEST_PAGE, key, |number, size| {
        let request = list.clone().query("per_page", size).query("page", number);
        async move {
            let Page { items, meta } = request.send().await?;
            let total = meta.total;
            Ok(NumberedPage { items, total })
        }
    })
    .await
}
// ANCHOR_END: pages
