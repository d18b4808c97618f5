//! Refuses an instance template whose disks would pile up, or would take data with them.

use scalewright::{Error, Result};
use serde::Deserialize;

/// How an instance template ties one disk to its VM.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Attachment {
    pub auto_delete: bool,
    /// A disk that exists already. Without one, each VM gets a new disk.
    source: String,
    r#type: String,
    mode: String,
}

impl Attachment {
    /// Overruling `autoDelete` instead could destroy data that somebody meant to keep.
    pub fn check(&self, index: usize) -> Result<()> {
        let is_new = self.source.is_empty();
        let problem = if is_new && !self.auto_delete && self.r#type != "SCRATCH" {
            "would outlive each VM, and be paid for: set its `autoDelete`"
        } else if !is_new && self.auto_delete && self.mode != "READ_ONLY" {
            "exists already, and would be deleted with a VM: clear its `autoDelete`"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "the template's `disks[{index}]` {problem}"
        )))
    }
}
