//! The configuration's top-level `provider` block.

use std::{collections::BTreeSet, num::NonZeroUsize};

use scalewright::{Error, Result};
use serde::Deserialize;

/// How to reach the project. One file can serve both kinds of provider, so it has the keys of both.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// The project's ID. Provider IDs hold it, so its number will not do.
    pub project: String,
    /// The zones to look in. Nothing outside them is seen.
    pub zones: BTreeSet<String>,
    /// Where the API is.
    #[serde(default = "live_api")]
    pub api_url: String,
    /// Where tokens come from.
    #[serde(default)]
    pub auth: Auth,
    /// The most requests to send in a minute. The project's other clients share its quota.
    pub requests_per_minute: Option<NonZeroUsize>,
    /// Managed groups to serve, besides those in `nodeGroups`. The first match wins.
    #[serde(default)]
    pub discover: Vec<Discovery>,
    /// Custom machine types to offer as single instances, such as `n2-custom-4-8192`.
    #[serde(default)]
    pub custom_types: Vec<String>,
}

/// Where tokens come from. No choice falls back on another.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Auth {
    /// The credential `token` is an access token, which something else keeps fresh.
    #[default]
    Token,
    /// The credential `key` is a service account's JSON key.
    Key,
    /// Google's search of the environment, which ends at the VM's metadata server.
    ApplicationDefault,
}

/// Serves this cluster's managed groups whose names start a certain way.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Discovery {
    /// The start of the name.
    pub name_prefix: String,
    /// Longer prefixes to leave out, such as those of another cluster's groups.
    #[serde(default)]
    pub except: Vec<String>,
    /// The least size of each such group.
    #[serde(default)]
    pub min_size: u32,
    /// The most size of each.
    pub max_size: u32,
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let claims_all = |rule: &Discovery| rule.name_prefix.is_empty();
        let problem = if self.project.chars().all(|c| c.is_ascii_digit()) {
            "`project` must be the project's ID, not its number: Nodes register with the ID"
        } else if self.zones.is_empty() {
            "`zones` is empty: name at least one, such as us-central1-a"
        } else if self.discover.iter().any(claims_all) {
            "an empty `namePrefix` would claim every group in the project: give a prefix"
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }
}

fn live_api() -> String {
    "https://compute.googleapis.com/compute/v1/".to_owned()
}
