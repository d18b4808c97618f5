//! Instance templates, global and regional.

use serde_json::{Value, json};

use super::spec::{self, Spec};
use super::{Gce, errors, link, ok, paging};
use crate::http::Answer;
use crate::world::{Call, Context};

pub struct Template {
    pub id: u64,
    pub name: String,
    pub region: Option<&'static str>,
    pub properties: Value,
}

impl Template {
    pub fn path(&self) -> String {
        match self.region {
            Some(region) => format!("regions/{region}/instanceTemplates/{}", self.name),
            None => format!("global/instanceTemplates/{}", self.name),
        }
    }

    fn json(&self) -> Value {
        let mut body = json!({
            "kind": "compute#instanceTemplate",
            "id": self.id.to_string(),
            "name": self.name,
            "properties": self.properties,
            "selfLink": link(self.path()),
        });
        if let Some(region) = self.region {
            body["region"] = json!(link(format_args!("regions/{region}")));
        }
        body
    }

    pub fn spec(&self, zone: &str) -> Result<Spec, String> {
        Spec::from_instance(zone, &spec::in_zone(&self.properties, zone))
    }
}

impl Gce {
    pub(super) fn template_at(&self, url: &str) -> Option<&Template> {
        self.templates
            .values()
            .find(|template| template.path() == spec::within_project(url))
    }

    pub(super) fn get_template(&self, call: &Call) -> Answer {
        let template = self
            .template_at(&call.request.path)
            .ok_or_else(|| errors::not_found(call))?;
        Ok(ok(template.json()))
    }

    pub(super) fn list_templates(&self, context: &mut Context, call: &Call) -> Answer {
        let all = self.templates.values();
        let entries = all
            .filter(|template| template.region.unwrap_or_default() == call.segment(1))
            .map(|template| (template.name.clone(), template.id, template));
        let page = paging::page(context, call, entries, |template| template.json())?;
        Ok(page.into_list("compute#instanceTemplateList"))
    }

    pub(super) fn add_first_templates(&mut self) {
        let spot = json!({ "scheduling": {
            "provisioningModel": "SPOT",
            "instanceTerminationAction": "DELETE",
            "onHostMaintenance": "TERMINATE",
            "automaticRestart": false,
        } });
        let gpu = json!({
            "guestAccelerators": [{ "acceleratorType": "nvidia-tesla-t4", "acceleratorCount": 1 }],
            "scheduling": { "onHostMaintenance": "TERMINATE" },
        });
        let arm = json!({ "disks": [boot_disk("cos-arm64-stable")] });
        for (name, region, machine_type, changes) in [
            ("demo-web", None, "e2-standard-2", Value::Null),
            ("demo-spot", Some("us-central1"), "e2-standard-4", spot),
            ("demo-gpu", None, "n1-standard-4", gpu),
            ("demo-arm", None, "t2a-standard-2", arm),
            ("demo-node", None, "e2-medium", Value::Null),
            (
                "other-batch",
                None,
                "e2-medium",
                json!({ "labels": { "cluster": "other" } }),
            ),
        ] {
            let mut properties = usual_properties(machine_type);
            if let Value::Object(changes) = &changes {
                spec::merge(&mut properties, changes);
            }
            let id = self.next_id();
            self.templates.insert(
                name.into(),
                Template {
                    id,
                    name: name.into(),
                    region,
                    properties,
                },
            );
        }
    }
}

pub fn usual_properties(machine_type: &str) -> Value {
    json!({
        "machineType": machine_type,
        "disks": [boot_disk("cos-stable")],
        "networkInterfaces": [{ "network": link("global/networks/default") }],
        "labels": { "team": "platform" },
        "metadata": { "items": [{ "key": "startup-script", "value": "#!/bin/sh\necho started\n" }] },
        "scheduling": { "provisioningModel": "STANDARD", "onHostMaintenance": "MIGRATE", "automaticRestart": true },
    })
}

fn boot_disk(family: &str) -> Value {
    json!({
        "boot": true,
        "autoDelete": true,
        "initializeParams": {
            "sourceImage": format!("projects/cos-cloud/global/images/family/{family}"),
            "diskSizeGb": "100",
            "diskType": "pd-balanced",
        },
    })
}
