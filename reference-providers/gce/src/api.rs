//! The HTTP calls, with paging and long-running operations.

use std::time::Duration;

use scalewright::{
    Context, Error, ErrorKind, Result,
    http::{Api, Request, all_pages},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use uuid::Uuid;

use crate::{
    Settings,
    auth::Tokens,
    catalog::custom_type,
    errors::{failure, invalid, map_error, outcome_unknown},
    model::{
        Group, Instance, InstanceTemplate, MachineType, ManagedInstance, Operation, Page, Template,
    },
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
            _ => Err(invalid(format!("`{id}` is not gce://PROJECT/ZONE/NAME"))),
        }
    }

    fn path(self, rest: &str) -> String {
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
    api: Api,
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

    pub async fn groups(&self, zone: Zone<'_>) -> Result<Vec<Group>> {
        let path = zone.path("instanceGroupManagers");
        self.pages(|| self.api.get(&path)).await
    }

    pub async fn group(&self, zone: Zone<'_>, name: &str) -> Result<Option<Group>> {
        let path = zone.path(&format!("instanceGroupManagers/{name}"));
        self.api.get(&path).send_optional().await
    }

    pub async fn members(&self, zone: Zone<'_>, group: &str) -> Result<Vec<ManagedInstance>> {
        let path = zone.path(&format!(
            "instanceGroupManagers/{group}/listManagedInstances"
        ));
        let mut members: Vec<ManagedInstance> =
            self.pages(|| self.api.post(&path).repeatable()).await?;
        // Pages are not a snapshot, so two may hold the same member.
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members.dedup_by(|a, b| a.name == b.name);
        Ok(members)
    }

    /// Calls one of a group's methods, such as `createInstances`.
    pub async fn change_group<'a>(
        &self,
        zone: Zone<'a>,
        group: &str,
        method: &str,
        body: &Value,
        request_id: Uuid,
    ) -> Result<Accepted<'a>> {
        let path = zone.path(&format!("instanceGroupManagers/{group}/{method}"));
        write(zone, self.api.post(&path).json(body), request_id).await
    }

    /// Lists one zone. The list of all zones succeeds even when it could not reach some.
    pub async fn instances(&self, zone: Zone<'_>, filter: &str) -> Result<Vec<Instance>> {
        let path = zone.path("instances");
        let request = || self.api.get(&path).query("filter", filter);
        self.pages(request).await
    }

    pub async fn instance(&self, zone: Zone<'_>, name: &str) -> Result<Option<Instance>> {
        let path = zone.path(&format!("instances/{name}"));
        self.api.get(&path).send_optional().await
    }

    pub async fn insert<'a>(
        &self,
        zone: Zone<'a>,
        template: &str,
        body: &Value,
    ) -> Result<Accepted<'a>> {
        let request = self.api.post(&zone.path("instances")).json(body);
        let request = request.query("sourceInstanceTemplate", self.path_of(template));
        write(zone, request, Uuid::new_v4()).await
    }

    pub async fn delete<'a>(&self, zone: Zone<'a>, name: &str) -> Result<Accepted<'a>> {
        let path = zone.path(&format!("instances/{name}"));
        write(zone, self.api.delete(&path), Uuid::new_v4()).await
    }

    pub async fn template(&self, link: &str) -> Result<Template> {
        let template: InstanceTemplate = self.api.get(&self.path_of(link)).send().await?;
        Ok(template.properties)
    }

    pub async fn machine_types(&self, zone: Zone<'_>) -> Result<Vec<MachineType>> {
        let path = zone.path("machineTypes");
        self.pages(|| self.api.get(&path)).await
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

    async fn pages<'a, T: DeserializeOwned>(
        &self,
        request: impl Fn() -> Request<'a>,
    ) -> Result<Vec<T>> {
        let items = all_pages(|token: Option<String>| {
            let request = match token {
                Some(token) => request().query("pageToken", token),
                None => request(),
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
    fn path_of(&self, link: &str) -> String {
        match link.split_once("projects/") {
            Some((_, path)) => format!("projects/{path}"),
            None => format!("projects/{}/{link}", self.settings.project),
        }
    }
}

/// The cloud acts once on each `requestId`, so a lost reply is simply asked for again.
async fn write<'a>(zone: Zone<'a>, request: Request<'_>, id: Uuid) -> Result<Accepted<'a>> {
    let operation = request.query("requestId", id).repeatable().send().await?;
    Ok(Accepted { zone, operation })
}
