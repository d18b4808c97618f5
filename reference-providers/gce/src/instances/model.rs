//! The JSON of an instance, and of the template that it is launched from.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    disks::Attachment,
    model::{Accelerator, Metadata, Scheduling},
};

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
    pub initialize_params: DiskSource,
    #[serde(flatten)]
    pub attachment: Attachment,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiskSource {
    pub source_image: String,
    pub architecture: String,
}

#[derive(Deserialize)]
pub struct BootImage {
    /// Empty on many custom images.
    #[serde(default)]
    pub architecture: String,
}
