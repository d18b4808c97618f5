//! A virtual machine.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::spec::Spec;
use super::{Key, PROJECT, link};
use crate::clock::{Time, rfc3339_pacific};
use crate::{Actor, Machine, State};

pub struct Instance {
    pub id: u64,
    pub zone: &'static str,
    pub name: String,
    pub spec: Spec,
    pub group: Option<String>,
    pub status: &'static str,
    /// Before `created_at` for the member of a group.
    pub ordered_at: Time,
    pub created_at: Time,
    pub listed_from: Time,
    pub readable_from: Time,
    /// Its insert will fail: it shows in the API for a while, and is no machine.
    pub doomed: bool,
    pub created_by: Actor,
    /// Who began its deletion, and when.
    pub deletion: Option<(Actor, Time)>,
    pub writes: usize,
}

impl Instance {
    /// An instance that is running and visible from `now`.
    pub fn running(id: u64, (zone, name): Key, spec: Spec, now: Time) -> Self {
        Self {
            id,
            zone,
            name,
            spec,
            group: None,
            status: "RUNNING",
            ordered_at: now,
            created_at: now,
            listed_from: now,
            readable_from: now,
            doomed: false,
            created_by: Actor::Outside,
            deletion: None,
            writes: 0,
        }
    }

    pub fn key(&self) -> Key {
        (self.zone, self.name.clone())
    }

    pub fn begin_deletion(&mut self, by: Actor, now: Time) {
        self.status = "STOPPING";
        self.deletion.get_or_insert((by, now));
        self.writes += usize::from(by == Actor::Api);
    }

    pub fn record(&self) -> Machine {
        Machine {
            id: self.id.to_string(),
            name: self.name.clone(),
            provider_id: format!("gce://{PROJECT}/{}/{}", self.zone, self.name),
            account: PROJECT.into(),
            machine_type: self.spec.machine_type.clone(),
            zone: self.zone.into(),
            state: match self.status {
                _ if self.deletion.is_some() => State::Deleting,
                "RUNNING" => State::Running,
                "TERMINATED" => State::Stopped,
                _ => State::Starting,
            },
            tags: Vec::new(),
            labels: self.spec.labels.clone(),
            metadata: self
                .spec
                .metadata
                .items
                .iter()
                .map(|item| (item.key.clone(), item.value.clone()))
                .collect(),
            group: self.group.clone(),
            created_by: self.created_by,
            ordered_at: self.ordered_at.as_secs_f64(),
            deleted_by: self.deletion.map(|(by, _)| by),
            deleted_at: self.deletion.map(|(_, at)| at.as_secs_f64()),
            writes: self.writes,
        }
    }

    pub fn json(&self) -> Value {
        let (spec, zone) = (&self.spec, link(format_args!("zones/{}", self.zone)));
        let accelerators = spec.guest_accelerators.iter().map(|accelerator| {
            let name = accelerator.accelerator_type.rsplit('/').next().unwrap_or_default();
            json!({ "acceleratorType": format!("{zone}/acceleratorTypes/{name}"), "acceleratorCount": accelerator.accelerator_count })
        });
        let mut body = json!({
            "kind": "compute#instance",
            "id": self.id.to_string(),
            "name": self.name,
            "status": self.status,
            "creationTimestamp": rfc3339_pacific(self.created_at),
            "machineType": format!("{zone}/machineTypes/{}", spec.machine_type),
            "guestAccelerators": accelerators.collect::<Value>(),
            "disks": self.disks(),
            "networkInterfaces": self.interfaces(),
            "metadata": { "kind": "compute#metadata", "items": self.metadata() },
            "scheduling": spec.scheduling,
            "serviceAccounts": spec.service_accounts,
            "tags": spec.tags,
            "selfLink": format!("{zone}/instances/{}", self.name),
            "zone": zone,
        });
        if !spec.labels.is_empty() {
            body["labels"] = json!(spec.labels);
        }
        body
    }

    fn metadata(&self) -> Value {
        let own = self
            .spec
            .metadata
            .items
            .iter()
            .map(|item| json!({ "key": item.key, "value": item.value }));
        // This link names the project by its number.
        let creator = self.group.iter().map(|group| {
            let value = format!(
                "projects/123456789012/zones/{}/instanceGroupManagers/{group}",
                self.zone
            );
            json!({ "key": "created-by", "value": value })
        });
        own.chain(creator).collect()
    }

    /// `initializeParams` is input only, so an instance shows just the size.
    fn disks(&self) -> Value {
        let disks = self.spec.disks.iter().map(|disk| {
            let size = match disk.get("initializeParams").map(|parameters| &parameters["diskSizeGb"]) {
                Some(Value::String(size)) => size.clone(),
                Some(Value::Number(size)) => size.to_string(),
                _ => "10".into(),
            };
            let flag = |name| disk.get(name).and_then(Value::as_bool).unwrap_or(false);
            json!({ "type": "PERSISTENT", "boot": flag("boot"), "autoDelete": flag("autoDelete"), "diskSizeGb": size })
        });
        disks.collect()
    }

    fn interfaces(&self) -> Value {
        let [.., high, low] = self.id.to_be_bytes();
        let interfaces = self
            .spec
            .network_interfaces
            .iter()
            .cloned()
            .map(|mut interface| {
                interface.insert("networkIP".into(), json!(Ipv4Addr::new(10, 128, high, low)));
                Value::Object(interface)
            });
        interfaces.collect()
    }
}
