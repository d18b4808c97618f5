//! The parts of the API's JSON that the provider reads.
//!
//! The API leaves out what is empty, so most fields have defaults. It adds states, so they stay text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[serde(default = "Vec::new", alias = "managedInstances")]
    pub items: Vec<T>,
    pub next_page_token: Option<String>,
}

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

#[derive(Deserialize)]
pub struct Instance {
    pub name: String,
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct InstanceTemplate {
    pub properties: Template,
}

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

/// Templates and machine types spell its fields differently.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Accelerator {
    #[serde(alias = "guestAcceleratorType")]
    pub accelerator_type: String,
    #[serde(alias = "guestAcceleratorCount")]
    pub accelerator_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    pub boot: bool,
    pub auto_delete: bool,
    pub initialize_params: DiskSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiskSource {
    pub source_image: String,
    /// Text, like every 64-bit number in this API.
    pub disk_size_gb: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    pub items: Vec<MetadataItem>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct MetadataItem {
    pub key: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduling {
    pub provisioning_model: String,
    pub preemptible: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineType {
    pub name: String,
    pub guest_cpus: u32,
    /// In MiB, despite its name.
    pub memory_mb: u32,
    pub architecture: String,
    pub accelerators: Vec<Accelerator>,
}

#[derive(Deserialize)]
pub struct Operation {
    pub name: String,
    pub status: String,
    #[serde(default)]
    pub error: Failures,
}

/// The body of a refused request.
#[derive(Deserialize)]
pub struct Refusal {
    pub error: Failures,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failures {
    pub message: String,
    pub errors: Vec<Failure>,
}

/// A refused request gives a `reason`, and failed work a `code`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub reason: String,
    pub code: String,
    pub message: String,
}

impl Group {
    /// The link to the template of the next member. A version overrides the group's own.
    pub fn template(&self) -> &str {
        let version = self.versions.first();
        let link = version.and_then(|version| version.instance_template.as_deref());
        link.unwrap_or(&self.instance_template)
    }
}

impl Template {
    pub fn boot_disk(&self) -> Option<&Disk> {
        self.disks.iter().find(|disk| disk.boot)
    }

    pub fn is_spot(&self) -> bool {
        self.scheduling.provisioning_model == "SPOT" || self.scheduling.preemptible
    }
}
