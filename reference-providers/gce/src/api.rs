//! The client: zones, paging, long-running operations, and the reads that describe a machine.

use std::time::Duration;

use scalewright::{
    Context, Error, ErrorKind, Result,
    http::{Api, Request, all_pages},
};
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::{
    Settings,
    auth::Tokens,
    catalog::custom_type,
    errors::{failure, map_error, outcome_unknown},
    model::{MachineType, Operation, Page},
};

const API_VERSION: &str = "2026-11-01";
const USUAL_REQUESTS_PER_MINUTE: usize = 1000;
/// `wait` holds the request for up to about two minutes.
const WAIT_TIMEOUT: Duration = Duration::from_secs(150);
/// It may also return at once, unfinished.
const WAIT_PAUSE: Duration = Duration::from_secs(2);

/// A zone of a project.
#[derive(Clone, Copy, PartialEq)]
pub struct Zone<'a> {
    pub project: &'a str,
    pub name: &'a str,
}

impl<'a> Zone<'a> {
    /// The ID that Google's cloud controller manager gives the instance's Node.
    pub fn provider_id(self, instance: &str) -> String {
        format!("gce://{}/{}/{instance}", self.project, self.name)
    }

    /// The zone and the instance name in a provider ID.
    pub fn of_provider_id(id: &'a str) -> Result<(Self, &'a str)> {
        match id.split('/').collect::<Vec<_>>()[..] {
            ["gce:", "", project, name, instance] => Ok((Self { project, name }, instance)),
            _ => Err(Error::invalid(format!(
                "`{id}` is not gce://PROJECT/ZONE/NAME"
            ))),
        }
    }

    pub fn path(self, rest: &str) -> String {
        format!("projects/{}/zones/{}/{rest}", self.project, self.name)
    }
}

/// A write that the cloud has accepted, and may yet fail.
#[must_use = "an accepted write can still fail"]
pub struct Accepted<'a> {
    zone: Zone<'a>,
    operation: Operation,
}

pub struct Compute {
    pub api: Api,
    tokens: Tokens,
    pub settings: Settings,
}

impl Compute {
    pub fn new(settings: Settings, context: &Context) -> Result<Self> {
        settings.check()?;
        let tokens = Tokens::new(&settings, context)?;
        let limit = settings.requests_per_minute;
        let limit = limit.map_or(USUAL_REQUESTS_PER_MINUTE, usize::from);
        let api = Api::new(&settings.api_url, tokens.clone(), map_error)?
            .with_header("x-goog-api-version", API_VERSION)
            .with_rate_limit(limit, Duration::from_secs(60));
        Ok(Self {
            api,
            tokens,
            settings,
        })
    }

    pub fn zones(&self) -> impl Iterator<Item = Zone<'_>> {
        let Settings { project, zones, .. } = &self.settings;
        zones.iter().map(move |name| Zone { project, name })
    }

    /// An instance template's properties, or those of them that `T` has.
    pub async fn template<T: DeserializeOwned>(&self, link: &str) -> Result<T> {
        let request = self.api.get(&self.path_of(link));
        request.field("properties").send().await
    }

    pub async fn machine_type(&self, zone: Zone<'_>, name: &str) -> Result<MachineType> {
        let path = zone.path(&format!("machineTypes/{name}"));
        match custom_type(name) {
            Some(custom) => Ok(custom),
            None => self.api.get(&path).send().await,
        }
    }

    // ANCHOR: finish
    /// Waits for a write to end, and returns its failure if it had one. An `Err` means that the
    /// end is unknown. The kit's `cloudTimeout` bounds the wait.
    pub async fn finish(&self, accepted: Accepted<'_>) -> Result<Option<Error>> {
        let Accepted {
            zone,
            mut operation,
        } = accepted;
        let path = zone.path(&format!("operations/{}/wait", operation.name));
        let mut pause = Duration::ZERO;
        while operation.status != "DONE" {
            tokio::time::sleep(pause).await;
            let wait = self.api.post(&path).repeatable().timeout(WAIT_TIMEOUT);
            operation = wait.send().await.map_err(outcome_unknown)?;
            pause = WAIT_PAUSE;
        }
        // DONE is not success: a failure comes inside a 200.
        Ok(failure(&operation.error))
    }
    // ANCHOR_END: finish

    pub async fn pages<T: DeserializeOwned>(&self, list: Request<'_>) -> Result<Vec<T>> {
        let items = all_pages(|token: Option<String>| {
            let request = match token {
                Some(token) => list.clone().query("pageToken", token),
                None => list.clone(),
            };
            async move {
                let page: Page<T> = request.send().await?;
                let next = page.next_page_token.filter(|token| !token.is_empty());
                Ok((page.items, next))
            }
        });
        match items.await {
            // The kit keeps listing, so this is where a revoked token gets replaced.
            Err(error) if error.kind() == ErrorKind::Denied => {
                self.tokens.forget().await;
                Err(error)
            }
            result => result,
        }
    }

    /// Drops a link's host, which must never be sent the token.
    pub fn path_of(&self, link: &str) -> String {
        match link.split_once("projects/") {
            Some((_, path)) => format!("projects/{path}"),
            None => format!("projects/{}/{link}", self.settings.project),
        }
    }
}

/// The cloud acts once on each `requestId`, so a lost reply is simply asked for again.
pub async fn write<'a>(zone: Zone<'a>, request: Request<'_>, id: Uuid) -> Result<Accepted<'a>> {
    let operation = request.query("requestId", id).repeatable().send().await?;
    Ok(Accepted { zone, operation })
}
