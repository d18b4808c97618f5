//! The JSON of a managed instance group, its members and its template.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use crate::model::{Accelerator, Failures, Scheduling};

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
    pub status: GroupStatus,
}

/// What a group sets on its instances, over their template.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct InstancesConfig {
    pub properties: Template,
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
pub struct GroupStatus {
    pub autoscaler: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedInstance {
    pub name: String,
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

/// What an instance template says about a group's next member.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    pub machine_type: String,
    pub guest_accelerators: Vec<Accelerator>,
    pub disks: Vec<Disk>,
    pub labels: BTreeMap<String, String>,
    pub scheduling: Scheduling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    pub boot: bool,
    pub initialize_params: DiskSource,
}

#[derive(Default, Deserialize)]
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
}
