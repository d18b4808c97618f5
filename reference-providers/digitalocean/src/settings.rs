//! The configuration's two `provider` blocks.

use serde::Deserialize;

// ANCHOR: settings
/// The top-level block: how to reach the account.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The API's base URL, without `/v2`.
    pub api_url: String,
}

impl Default for Settings {
    fn default() -> Self {
        let api_url = "https://api.digitalocean.com".to_owned();
        Self { api_url }
    }
}
// ANCHOR_END: settings

// ANCHOR: parameters
/// A node group's block: how to launch its droplets.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    /// A public image's slug, or the id of your own.
    pub(crate) image: String,
    /// Without one, the region's default network.
    pub(crate) vpc_uuid: Option<String>,
    /// Ids or fingerprints.
    #[serde(default)]
    pub(crate) ssh_keys: Vec<String>,
    /// More tags, such as the one that a firewall selects by.
    #[serde(default)]
    pub(crate) tags: Vec<Tag>,
    pub(crate) ipv6: Option<bool>,
    pub(crate) monitoring: Option<bool>,
    pub(crate) public_networking: Option<bool>,
}
// ANCHOR_END: parameters

/// Checked as the file loads, so that a mistake does not wait for the first scale-up.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Tag(pub String);

impl TryFrom<String> for Tag {
    type Error = &'static str;

    fn try_from(tag: String) -> Result<Self, Self::Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-:".contains(c);
        if !(1..=255).contains(&tag.len()) || !tag.chars().all(allowed) {
            return Err("a tag is 1 to 255 letters, digits, `_`, `-` and `:`");
        }
        // A second value for a mark would make the droplet nobody's, and so never deleted.
        if tag.to_ascii_lowercase().starts_with("scalewright-") {
            return Err("tags that start with `scalewright-` mark ownership: choose another");
        }
        Ok(Self(tag))
    }
}
