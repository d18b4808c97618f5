//! The HTTP calls about single instances.

use scalewright::Result;
use serde_json::Value;
use uuid::Uuid;

use super::model::{BootImage, Instance};
use crate::{
    api::{Accepted, Compute, Zone, write},
    model::MachineType,
};

impl Compute {
    pub(super) async fn machine_types(&self, zone: Zone<'_>) -> Result<Vec<MachineType>> {
        let path = zone.path("machineTypes");
        self.pages(self.api.get(&path)).await
    }

    /// The link may name a family, which gives its newest image.
    pub(super) async fn image(&self, link: &str) -> Result<BootImage> {
        self.api.get(&self.path_of(link)).send().await
    }

    /// Lists one zone. The list of all zones succeeds even when it could not reach some.
    pub(super) async fn instances(&self, zone: Zone<'_>, filter: &str) -> Result<Vec<Instance>> {
        let path = zone.path("instances");
        let request = self.api.get(&path).query("filter", filter);
        self.pages(request).await
    }

    pub(super) async fn instance(&self, zone: Zone<'_>, name: &str) -> Result<Option<Instance>> {
        let path = zone.path(&format!("instances/{name}"));
        self.api.get(&path).send_optional().await
    }

    pub(super) async fn insert<'a>(
        &self,
        zone: Zone<'a>,
        template: &str,
        body: &Value,
    ) -> Result<Accepted<'a>> {
        let request = self.api.post(&zone.path("instances")).json(body);
        let request = request.query("sourceInstanceTemplate", self.path_of(template));
        write(zone, request, Uuid::new_v4()).await
    }

    pub(super) async fn delete<'a>(&self, zone: Zone<'a>, name: &str) -> Result<Accepted<'a>> {
        let path = zone.path(&format!("instances/{name}"));
        write(zone, self.api.delete(&path), Uuid::new_v4()).await
    }
}
