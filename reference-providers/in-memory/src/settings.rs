//! The configuration's `provider` block.

use std::{collections::BTreeMap, time::Duration};

use serde::Deserialize;

/// How the pretend cloud behaves.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Settings {
    /// How long a new machine takes to run.
    #[serde(with = "scalewright::duration")]
    pub boot_time: Duration,
    /// The most machines of each type. A type that is not named has no limit.
    pub quota: BTreeMap<String, usize>,
    /// The zones that have no machines left.
    pub sold_out: Vec<String>,
}
