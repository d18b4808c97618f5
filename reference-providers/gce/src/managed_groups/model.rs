//! The JSON of a managed instance group, its members and its template.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

use crate::{
    disks::Attachment,
    model::{Accelerator, Failures, Metadata, Scheduling},
};

const KUBE_ENV: &str = "kube-env";

/// An `InstanceGroupManager`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Group {
    pub id: String,
    pub name: String,
    pub base_instance_name: String,
    pub target_size: u32,
    pub target_stopped_size: u32,
    pub target_suspended_size: u32,
    pub instance_template: String,
    pub versions: Vec<Version>,
    pub instance_flexibility_policy: Flexibility,
    pub all_instances_config: InstancesConfig,
    pub stateful_policy: StatefulPolicy,
    pub status: GroupStatus,
    /// How many members the group is creating, deleting and so on.
    pub current_actions: BTreeMap<String, Value>,
    /// Its members, where they are known without asking it.
    #[serde(skip)]
    pub members: Option<Vec<ManagedInstance>>,
}

/// What a group sets on its instances, over their template.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InstancesConfig {
    pub properties: Overrides,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub labels: BTreeMap<String, String>,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StatefulPolicy {
    pub preserved_state: PreservedState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PreservedState {
    pub disks: BTreeMap<String, Preserved>,
    #[serde(rename = "internalIPs")]
    pub internal_ips: BTreeMap<String, Preserved>,
    #[serde(rename = "externalIPs")]
    pub external_ips: BTreeMap<String, Preserved>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Preserved {
    auto_delete: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub instance_template: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Flexibility {
    pub instance_selections: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupStatus {
    pub is_stable: bool,
    pub autoscaler: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedInstance {
    pub name: String,
    /// The VM's URL. A queued member has none.
    pub instance: String,
    pub current_action: String,
    /// Empty until the VM exists.
    pub instance_status: String,
    pub last_attempt: LastAttempt,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LastAttempt {
    pub errors: Failures,
}

/// An entry of a zone's list of VMs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Vm {
    pub name: String,
    pub status: String,
    #[serde(rename = "metadata", deserialize_with = "creator")]
    created_by: Option<String>,
}

/// Drops the rest of the metadata at once, since each VM may have half a megabyte of it.
fn creator<'de, D: Deserializer<'de>>(metadata: D) -> Result<Option<String>, D::Error> {
    let metadata = Metadata::deserialize(metadata)?;
    Ok(value_of(&metadata, "created-by").map(str::to_owned))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedTemplate {
    pub name: String,
    pub properties: Template,
}

/// What an instance template says about a group's next member.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    pub machine_type: String,
    pub guest_accelerators: Vec<Accelerator>,
    pub disks: Vec<Disk>,
    pub labels: BTreeMap<String, String>,
    pub metadata: Metadata,
    pub scheduling: Scheduling,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    pub boot: bool,
    pub device_name: String,
    pub initialize_params: DiskSource,
    #[serde(flatten)]
    pub attachment: Attachment,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiskSource {
    pub source_image: String,
    /// Text, like every 64-bit number in this API.
    pub disk_size_gb: String,
}

impl Group {
    /// The link to the template of the next member. A version overrides the group's own.
    pub fn template(&self) -> &str {
        let version = self.versions.first();
        let link = version.and_then(|version| version.instance_template.as_deref());
        link.unwrap_or(&self.instance_template)
    }

    /// The kit counts stopped members in the target. The cloud counts them apart.
    pub fn target(&self) -> u32 {
        (self.target_size)
            .saturating_add(self.target_stopped_size)
            .saturating_add(self.target_suspended_size)
    }

    pub fn is_at_rest(&self) -> bool {
        let mut actions = self.current_actions.iter();
        let is_busy = actions.any(|(action, count)| action != "none" && count.as_u64() > Some(0));
        self.status.is_stable && !is_busy
    }

    /// The one that replaces the template's, if any.
    pub fn kube_env(&self) -> Option<&str> {
        let metadata = &self.all_instances_config.properties.metadata;
        metadata.get(KUBE_ENV).map(String::as_str)
    }
}

impl Preserved {
    pub fn outlives_member(&self) -> bool {
        self.auto_delete != "ON_PERMANENT_INSTANCE_DELETION"
    }
}

impl Template {
    pub fn kube_env(&self) -> Option<&str> {
        value_of(&self.metadata, KUBE_ENV)
    }
}

impl Vm {
    /// The name of the zonal group that made it.
    pub fn group(&self) -> Option<&str> {
        match self.created_by.as_ref()?.split('/').collect::<Vec<_>>()[..] {
            [.., "zones", _, "instanceGroupManagers", name] => Some(name),
            _ => None,
        }
    }
}

fn value_of<'a>(metadata: &'a Metadata, key: &str) -> Option<&'a str> {
    let item = metadata.items.iter().find(|item| item.key == key);
    item.map(|item| item.value.as_str())
}
