//! Notices when something else, such as a live autoscaler, grows the group under test.
//!
//! The protocol does not say which increase an instance came from. So once the target has risen
//! with no write of the check's, no instance that appears can be taken for the check's own.

use std::collections::BTreeSet;

use crate::autoscaler::view::View;

#[derive(Default)]
pub(super) struct OtherScalers {
    /// The highest target that the check's writes explain. There is none before the first.
    ceiling: Option<i32>,
    /// Whether the next look shows what a write did.
    follows_write: bool,
    is_present: bool,
    /// The instances that appeared while there was no other scaler.
    earlier: BTreeSet<String>,
}

impl OtherScalers {
    pub fn note_write(&mut self) {
        if self.is_present {
            // The clean-up lowers the target, which must not pass for the other scaler's leaving.
            self.ceiling = Some(i32::MIN);
        } else {
            self.follows_write = true;
        }
    }

    /// `awaited` is the target that an increase should yet lead to.
    pub fn observe(&mut self, view: &View, awaited: Option<i32>) {
        if std::mem::take(&mut self.follows_write) {
            self.ceiling = Some(view.target.max(awaited.unwrap_or(0)));
        }
        let is_too_high = self.ceiling.is_some_and(|ceiling| view.target > ceiling);
        self.is_present = is_too_high || self.has_added_to(view);
        if !self.is_present {
            let ids = view.instances.iter().map(|instance| instance.id.clone());
            self.earlier.extend(ids);
        }
    }

    pub fn follows_write(&self) -> bool {
        self.follows_write
    }

    pub fn is_present(&self) -> bool {
        self.is_present
    }

    pub fn may_own(&self, id: &str) -> bool {
        self.is_present && !self.earlier.contains(id)
    }

    pub fn has_added_to(&self, view: &View) -> bool {
        view.live().any(|instance| self.may_own(&instance.id))
    }
}
