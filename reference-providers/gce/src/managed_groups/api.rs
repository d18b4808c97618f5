//! The HTTP calls about managed instance groups.

use scalewright::Result;
use serde_json::Value;
use uuid::Uuid;

use super::model::{Group, ManagedInstance, NamedTemplate, Vm};
use crate::api::{Accepted, Compute, Zone, write};

/// VMs and templates come with all of their metadata, so the usual 500 would make a huge page.
const LARGE_ITEMS_PER_PAGE: usize = 200;

impl Compute {
    pub(super) async fn groups(&self, zone: Zone<'_>) -> Result<Vec<Group>> {
        let path = zone.path("instanceGroupManagers");
        self.pages(self.api.get(&path)).await
    }

    pub(super) async fn group(&self, zone: Zone<'_>, name: &str) -> Result<Option<Group>> {
        let path = zone.path(&format!("instanceGroupManagers/{name}"));
        self.api.get(&path).send_optional().await
    }

    pub(super) async fn members(
        &self,
        zone: Zone<'_>,
        group: &str,
    ) -> Result<Vec<ManagedInstance>> {
        let path = zone.path(&format!(
            "instanceGroupManagers/{group}/listManagedInstances"
        ));
        let mut members: Vec<ManagedInstance> =
            self.pages(self.api.post(&path).repeatable()).await?;
        // Pages are not a snapshot, so two may hold the same member.
        members.sort_by(|a, b| a.name.cmp(&b.name));
        members.dedup_by(|a, b| a.name == b.name);
        Ok(members)
    }

    pub(super) async fn vms(&self, zone: Zone<'_>) -> Result<Vec<Vm>> {
        let request = self.api.get(&zone.path("instances"));
        self.pages(request.query("maxResults", LARGE_ITEMS_PER_PAGE))
            .await
    }

    /// `collection` is the path of the global templates, or of one region's.
    pub(super) async fn templates(&self, collection: &str) -> Result<Vec<NamedTemplate>> {
        let request = self.api.get(collection);
        self.pages(request.query("maxResults", LARGE_ITEMS_PER_PAGE))
            .await
    }

    /// Calls one of a group's methods, such as `createInstances`.
    pub(super) async fn change_group<'a>(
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
}
