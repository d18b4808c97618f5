//! The configuration's two `provider` blocks.

use std::num::NonZeroUsize;

use scalewright::{Error, Marks};
use serde::Deserialize;

pub(crate) const LONGEST_TAG: usize = 255;

/// The top-level block: how to reach the account.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The API's base URL, without `/v2`.
    pub api_url: String,
    /// The most requests to send in a minute.
    pub requests_per_minute: NonZeroUsize,
    /// The most to send in an hour.
    pub requests_per_hour: NonZeroUsize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            api_url: "https://api.digitalocean.com".to_owned(),
            // A little under the cloud's limits, since it counts a request later than we do.
            requests_per_minute: const { NonZeroUsize::new(240).unwrap() },
            requests_per_hour: const { NonZeroUsize::new(4900).unwrap() },
        }
    }
}

// ANCHOR: parameters
/// A node group's block, or a NodeClass's `parameters`: how to launch its droplets.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parameters {
    /// A public image's slug, or the ID of your own.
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
    type Error = Error;

    fn try_from(tag: String) -> Result<Self, Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-:".contains(c);
        if !(1..=LONGEST_TAG).contains(&tag.len()) || !tag.chars().all(allowed) {
            let rule = "a tag is 1 to 255 letters, digits, `_`, `-` and `:`";
            return Err(Error::invalid(rule));
        }
        Marks::check_unreserved(&tag)?;
        Ok(Self(tag))
    }
}
