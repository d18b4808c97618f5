//! What a test can do to a cloud behind the provider's back.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Error;

/// Keeps a slip of the finger from using up the memory.
const MOST_PLANTED: usize = 10_000;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) enum Action {
    Plant(Plant),
    PowerOff {
        machine: String,
    },
    Untag {
        machine: String,
        tag: Option<String>,
    },
    Destroy {
        machine: String,
    },
    Preempt {
        machine: String,
    },
    Resize {
        group: String,
        size: usize,
    },
    ChangeTemplate {
        group: String,
        properties: Map<String, Value>,
    },
    AddGroup(Group),
    RemoveGroup {
        group: String,
    },
    RotateToken {},
    AddAccount {
        account: String,
    },
    AddToken {
        account: String,
    },
    RevokeToken {
        token: String,
    },
}

/// Machines to add, already running and listed. Quota and stock do not apply.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plant {
    pub(crate) count: usize,
    pub(crate) name: Option<String>,
    pub(crate) machine_type: Option<String>,
    pub(crate) zone: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) group: Option<String>,
    pub(crate) account: Option<String>,
}

impl Default for Plant {
    fn default() -> Self {
        Self::new(1)
    }
}

impl Plant {
    /// This many unmarked machines with 2 CPUs and 4 GiB, in `nyc3` or `us-central1-a`.
    pub fn new(count: usize) -> Self {
        Self {
            count,
            name: None,
            machine_type: None,
            zone: None,
            tags: Vec::new(),
            labels: BTreeMap::new(),
            group: None,
            account: None,
        }
    }

    /// Names the machine. Several machines get `-1`, `-2` and so on after the name.
    #[must_use]
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the size or machine type.
    #[must_use]
    pub fn machine_type(mut self, machine_type: impl Into<String>) -> Self {
        self.machine_type = Some(machine_type.into());
        self
    }

    /// Sets the zone, or on DigitalOcean the region.
    #[must_use]
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.zone = Some(zone.into());
        self
    }

    /// Adds a tag. DigitalOcean only.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Adds a label. Compute Engine only.
    #[must_use]
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Makes them members of a managed group, which sets their type, zone and labels, and raises
    /// its target. Compute Engine only.
    #[must_use]
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Puts them in an account that was added, and not in `demo`. DigitalOcean only.
    #[must_use]
    pub fn account(mut self, account: impl Into<String>) -> Self {
        self.account = Some(account.into());
        self
    }

    /// The machines' names. `unnamed` supplies one when none was given.
    pub(crate) fn names(&self, mut unnamed: impl FnMut() -> String) -> Result<Vec<String>, Error> {
        if self.count > MOST_PLANTED {
            return Err(Error(format!(
                "plant at most {MOST_PLANTED} machines at a time"
            )));
        }
        let name = |number| match &self.name {
            Some(name) if self.count == 1 => name.clone(),
            Some(name) => format!("{name}-{number}"),
            None => unnamed(),
        };
        Ok((1..=self.count).map(name).collect())
    }
}

/// An empty managed instance group to add to Compute Engine.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub(crate) name: String,
    pub(crate) zone: Option<String>,
    pub(crate) template: Option<String>,
    #[serde(default)]
    pub(crate) fields: Map<String, Value>,
}

impl Group {
    /// A group in `us-central1-a` with the template `demo-web`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            zone: None,
            template: None,
            fields: Map::new(),
        }
    }

    /// Sets the zone.
    #[must_use]
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.zone = Some(zone.into());
        self
    }

    /// Names the instance template.
    #[must_use]
    pub fn template(mut self, template: impl Into<String>) -> Self {
        self.template = Some(template.into());
        self
    }

    /// Merges a field into the group as the API shows it, such as `instanceFlexibilityPolicy`.
    /// Of these, only `listManagedInstancesResults` changes what the group does.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }
}
