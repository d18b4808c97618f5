//! A section of the file, checked against the table of keys.

use std::{rc::Rc, time::Duration};

use serde::de::{DeserializeOwned, Error};

use super::keys::Section;
use crate::yaml::{
    error::Mistake,
    field::{Entries, Field},
    tree::Value,
};

impl Field {
    pub(super) fn block(&self, section: &Section) -> Result<Block<'_>, Mistake> {
        let known: Vec<_> = section.keys.iter().map(|key| key.name).collect();
        Ok(Block {
            field: self,
            entries: self.known_entries(&known)?,
        })
    }

    pub(super) fn duration(&self) -> Result<Duration, Mistake> {
        crate::model::duration::deserialize(self).map_err(|mistake| self.locate(mistake))
    }

    pub(super) fn positive_duration(&self) -> Result<Duration, Mistake> {
        let duration = Some(self.duration()?).filter(|duration| !duration.is_zero());
        duration.ok_or_else(|| self.mistake("write a time above zero, such as `5m`"))
    }
}

/// A map whose keys are those of one of the kit's sections.
pub(super) struct Block<'a> {
    field: &'a Field,
    entries: Entries,
}

impl Block<'_> {
    pub fn get(&self, key: &str) -> Option<&Field> {
        self.entries
            .iter()
            .find(|(name, _)| &**name == key)
            .map(|(_, field)| field)
    }

    pub fn required(&self, key: &'static str) -> Result<&Field, Mistake> {
        self.get(key)
            .ok_or_else(|| self.field.locate(Mistake::missing_field(key)))
    }

    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Field) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        self.get(key).map(read).transpose()
    }

    /// The provider's own block, which is an empty map if it is absent.
    pub fn provider<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        let empty = || {
            self.field
                .child("provider", self.field.line, &Value::Map(Rc::default()))
        };
        self.get("provider").cloned().unwrap_or_else(empty).read()
    }
}
