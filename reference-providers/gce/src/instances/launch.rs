//! A launch's parameters, and the request that they make.

use scalewright::{CapacityType, Error, ErrorKind, Launch, ProviderId, Result, Scope};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Instances, model::Template};
use crate::{api::Zone, catalog::region_of, model::MetadataItem};

/// How to launch single instances: a node group's block, or a NodeClass's `parameters`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    /// Supplies the disk and the network: `global/instanceTemplates/NAME`, or a full link.
    pub template: String,
    /// The metadata key that the image runs at boot. cloud-init reads the default.
    #[serde(default = "cloud_init_key")]
    pub user_data_key: String,
}

fn cloud_init_key() -> String {
    "user-data".to_owned()
}

impl Instances {
    /// A machine in any other zone would be in no list, and a restart would lose it.
    pub(super) fn zone_of(&self, launch: &Launch<Parameters>) -> Result<Zone<'_>> {
        let zone = self.compute.zones().find(|zone| zone.name == launch.zone);
        zone.ok_or_else(|| Error::invalid(format!("add {} to the provider's `zones`", launch.zone)))
    }

    /// A family's quota is regional, so it must not cost the type in another region.
    pub(super) fn narrowed(&self, refusal: Error, zone: Zone<'_>) -> Error {
        let is_elsewhere = |other: Zone| region_of(other.name) != region_of(zone.name);
        match (refusal.kind(), refusal.scope()) {
            (ErrorKind::QuotaExceeded, Some(Scope::Type))
                if self.compute.zones().any(is_elsewhere) =>
            {
                refusal.with_scope(Scope::Offering)
            }
            _ => refusal,
        }
    }

    /// The cloud lays this over the template, replacing all of its labels and all of its
    /// metadata. So the template's own are merged in here.
    pub(super) async fn insert_body(
        &self,
        zone: Zone<'_>,
        launch: &Launch<Parameters>,
    ) -> Result<Value> {
        let template: Template = self.compute.template(&launch.parameters.template).await?;
        let machine = self.compute.machine_type(zone, &launch.instance_type);
        let has_gpus = !machine.await?.accelerators.is_empty();
        let is_spot = launch.capacity_type == CapacityType::Spot;
        if template.scheduling.is_spot() && !is_spot {
            return Err(Error::invalid(
                "the template is for Spot: set `capacityType: spot`",
            ));
        }
        for (index, disk) in template.disks.iter().enumerate() {
            disk.attachment.check(index)?;
        }

        let (mut labels, mut items) = (template.labels, template.metadata.items);
        labels.extend(launch.marks.pairs().map(|(k, v)| (k.into(), v.into())));
        let id = ProviderId::known(zone.provider_id(&launch.name));
        if let Some(script) = launch.user_data(id).await? {
            let key = launch.parameters.user_data_key.clone();
            if items.iter().any(|item| item.key == key) {
                let fix = "remove it there, or set another `userDataKey`";
                return Err(Error::invalid(format!(
                    "the template has a `{key}` already: {fix}"
                )));
            }
            let value = script.expose().to_owned();
            items.push(MetadataItem { key, value });
        }

        let mut body = json!({
            "name": launch.name,
            "machineType": format!("zones/{}/machineTypes/{}", zone.name, launch.instance_type),
            "labels": labels,
            "metadata": { "items": items },
        });
        if is_spot {
            // By default a preempted VM only stops, and would keep its place in the group.
            body["scheduling"] = json!({
                "provisioningModel": "SPOT",
                "instanceTerminationAction": "DELETE",
                "automaticRestart": false,
            });
        }
        if is_spot || has_gpus || !template.guest_accelerators.is_empty() {
            body["scheduling"]["onHostMaintenance"] = json!("TERMINATE");
        }
        Ok(body)
    }
}
