//! The JSON of an instance, and of the template that it is launched from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Accelerator, Scheduling};

#[derive(Deserialize)]
pub struct Instance {
    pub name: String,
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

/// What a launch must keep of its instance template, or check in it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Template {
    pub guest_accelerators: Vec<Accelerator>,
    pub disks: Vec<Disk>,
    pub labels: BTreeMap<String, String>,
    pub metadata: Metadata,
    pub scheduling: Scheduling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    pub boot: bool,
    pub auto_delete: bool,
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
