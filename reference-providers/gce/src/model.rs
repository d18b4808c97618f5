//! The JSON of lists, machine types, operations and errors, cut down to the fields in use.
//!
//! The API leaves out what is empty, so most fields have defaults. It adds states, so they stay text.

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    #[serde(default = "Vec::new", alias = "managedInstances")]
    pub items: Vec<T>,
    pub next_page_token: Option<String>,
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

impl Scheduling {
    pub fn is_spot(&self) -> bool {
        self.provisioning_model == "SPOT" || self.preemptible
    }
}

/// No status of a VM means "deleted": `TERMINATED` is stopped, and `STOPPING` may be either.
pub fn is_stopped(status: &str) -> bool {
    matches!(
        status,
        "STOPPING" | "STOPPED" | "DEPROVISIONING" | "TERMINATED" | "SUSPENDING" | "SUSPENDED"
    )
}
