//! The cloud's HTTP calls. The call that deletes every droplet with a tag is left out on purpose.

use std::{collections::BTreeMap, time::Duration};

use scalewright::{
    Credential, Error, ErrorKind, Result,
    http::{Api, Request, all_pages},
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::{
    Settings, map_error,
    model::{Account, Action, Droplet, Page, Region, Size},
};

const LARGEST_PAGE: u32 = 200;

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
        self.items("v2/sizes").await
    }

    pub async fn regions(&self) -> Result<Vec<Region>> {
        self.items("v2/regions").await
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

    pub async fn actions(&self, id: u64) -> Result<Vec<Action>> {
        self.items(&format!("v2/droplets/{id}/actions")).await
    }

    // ANCHOR: droplets
    /// Every droplet that matches one filter, by ID.
    pub async fn droplets(&self, key: &'static str, value: &str) -> Result<BTreeMap<u64, Droplet>> {
        let pages = pages::<Droplet>(&self.api.get("v2/droplets").query(key, value)).await?;
        let totals: Vec<_> = pages.iter().map(|page| page.meta.total).collect();
        let droplets = pages.into_iter().flat_map(|page| page.items);
        let by_id: BTreeMap<_, _> = droplets.map(|droplet| (droplet.id, droplet)).collect();
        // Pages are offsets into live data: a delete between two of them hides a live droplet.
        if totals.iter().any(|total| *total != by_id.len()) {
            let problem = "the list of droplets changed while it was being read";
            return Err(Error::new(ErrorKind::Unavailable, problem));
        }
        Ok(by_id)
    }
    // ANCHOR_END: droplets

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

    /// Fails unless the token has `tag:read`. Without it the cloud hides tags and reports no error.
    pub async fn check_tags_are_visible(&self, tag: &str) -> Result<()> {
        let request = self.api.get(&format!("v2/tags/{tag}"));
        request.send_optional::<IgnoredAny>().await.map(drop)
    }

    async fn check_droplets_are_visible(&self) -> Result<()> {
        let request = self.api.get("v2/droplets").query("per_page", 1);
        request.send::<Page<IgnoredAny>>().await.map(drop)
    }

    async fn items<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let pages = pages(&self.api.get(path)).await?;
        Ok(pages.into_iter().flat_map(|page| page.items).collect())
    }
}

// ANCHOR: pages
async fn pages<T: DeserializeOwned>(list: &Request<'_>) -> Result<Vec<Page<T>>> {
    all_pages(|number: Option<u32>| async move {
        let number = number.unwrap_or(1);
        let request = list.clone().query("per_page", LARGEST_PAGE);
        let page: Page<T> = request.query("page", number).send().await?;
        // The link only says that there is more. Fetching it could send the token anywhere.
        let more = page.links["pages"]["next"].is_string();
        Ok((vec![page], more.then_some(number + 1)))
    })
    .await
}
// ANCHOR_END: pages
