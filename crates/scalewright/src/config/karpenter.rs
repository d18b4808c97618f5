//! The `karpenter` section.

use std::time::Duration;

use super::{groups, keys};
use crate::{
    model::labels,
    yaml::{error::Mistake, field::Field},
};

const DEFAULT_SOLD_OUT_FOR: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KarpenterEntry {
    /// `None` when the file has no such section.
    pub enabled: Option<bool>,
    pub max_machines: Option<u32>,
    pub zones: Vec<String>,
    pub sold_out_for: Duration,
    pub require_secret: bool,
    pub secret_settings: Vec<String>,
}

impl Default for KarpenterEntry {
    fn default() -> Self {
        Self {
            enabled: None,
            max_machines: None,
            zones: Vec::new(),
            sold_out_for: DEFAULT_SOLD_OUT_FOR,
            require_secret: false,
            secret_settings: Vec::new(),
        }
    }
}

impl KarpenterEntry {
    /// Whether the section sets something that only Karpenter's service could obey.
    pub fn has_settings(&self) -> bool {
        let bare = Self {
            enabled: Some(true),
            ..Self::default()
        };
        self.enabled == Some(true) && *self != bare
    }
}

pub(super) fn read(field: &Field) -> Result<KarpenterEntry, Mistake> {
    let (block, default) = (field.block(&keys::KARPENTER)?, KarpenterEntry::default());
    let flag = |key| block.optional(key, Field::read);
    let names = |key| {
        let name = |item: &Field| item.text(labels::check_value);
        block.optional(key, |list| list.items()?.iter().map(name).collect())
    };
    Ok(KarpenterEntry {
        enabled: Some(flag("enabled")?.unwrap_or(true)),
        max_machines: block.optional("maxMachines", groups::size)?,
        zones: names("zones")?.unwrap_or_default(),
        sold_out_for: block
            .optional("soldOutFor", Field::positive_duration)?
            .unwrap_or(default.sold_out_for),
        require_secret: flag("requireSecret")?.unwrap_or(default.require_secret),
        secret_settings: names("secretSettings")?.unwrap_or_default(),
    })
}
