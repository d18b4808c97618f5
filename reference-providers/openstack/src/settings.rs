//! The configuration's two `provider` blocks.

use std::num::NonZeroU32;

use serde::{Deserialize, Deserializer, de::Error};

/// The top-level block. Everything else about the account is in `clouds.yaml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The entry of `clouds.yaml` to use, if it has several.
    pub cloud: Option<String>,
    /// Allows endpoints without TLS, such as internal ones often are.
    pub allow_plain_http: bool,
    /// Leaves it to OpenStack's cloud controller manager to give each Node its ID and addresses.
    pub cloud_controller_manager: bool,
    /// Puts the region in provider IDs, as that manager does with `OS_CCM_REGIONAL=true`.
    pub regional_ids: bool,
}

/// A node group's block, or a NodeClass's `parameters`: how to launch its servers.
///
/// The image, the networks and both kinds of group are each given by name or by ID.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    pub(crate) image: String,
    #[serde(deserialize_with = "at_least_one")]
    pub(crate) networks: Vec<String>,
    /// With none, the project's default group.
    #[serde(default)]
    pub(crate) security_groups: Vec<String>,
    pub(crate) server_group: Option<String>,
    pub(crate) key_name: Option<String>,
    /// Without one, the server boots from the flavor's own disk.
    pub(crate) boot_volume: Option<BootVolume>,
    /// For a network that has no metadata service.
    #[serde(default)]
    pub(crate) config_drive: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BootVolume {
    pub gibibytes: NonZeroU32,
    pub r#type: Option<String>,
}

fn at_least_one<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    let networks = Some(Vec::deserialize(list)?).filter(|it| !it.is_empty());
    networks.ok_or_else(|| D::Error::custom("name at least one network"))
}
