//! One look at a group.

use std::{collections::BTreeSet, fmt};

use scalewright_client::text;
use scalewright_proto::externalgrpc::{self as pb, instance_status::InstanceState};

use crate::rpc::{Client, Failure};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub target: i32,
    pub instances: Vec<Instance>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub id: String,
    pub state: InstanceState,
    pub error: Option<pb::InstanceErrorInfo>,
}

impl View {
    pub async fn read(client: &Client, group: &str) -> Result<Self, Failure> {
        let target = client.target(group).await?;
        let instances = client.instances(group).await?;
        Ok(Self {
            target,
            instances: instances.into_iter().map(Instance::from).collect(),
        })
    }

    /// The instances that count towards the target.
    pub fn live(&self) -> impl Iterator<Item = &Instance> {
        self.instances
            .iter()
            .filter(|instance| !instance.is_deleting())
    }

    pub fn live_ids(&self) -> BTreeSet<&str> {
        self.live().map(|instance| instance.id.as_str()).collect()
    }

    pub fn running(&self) -> impl Iterator<Item = &Instance> {
        self.instances
            .iter()
            .filter(|instance| instance.state == InstanceState::InstanceRunning)
    }

    pub fn has(&self, id: &str) -> bool {
        self.live().any(|instance| instance.id == id)
    }

    /// How far the target is above the instances.
    pub fn gap(&self) -> i64 {
        i64::from(self.target) - self.live().count() as i64
    }

    pub fn is_empty(&self) -> bool {
        self.target == 0 && self.live().next().is_none()
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "target {} and {}",
            self.target,
            text::count(self.live().count(), "instance")
        )
    }
}

impl Instance {
    pub fn has_failed(&self) -> bool {
        self.state == InstanceState::InstanceCreating
            && self
                .error
                .as_ref()
                .is_some_and(|error| !error.error_code.is_empty())
    }

    /// The provider's own words for what is wrong with it.
    pub fn error_text(&self) -> Option<String> {
        let error = self.error.as_ref()?;
        Some(match error.error_message.as_str() {
            "" => error.error_code.clone(),
            message => format!("{}: {message}", error.error_code),
        })
    }

    /// Some providers give no state, so one with no state and no error is taken to run.
    pub fn seems_to_run(&self) -> bool {
        self.state == InstanceState::InstanceRunning
            || (self.state == InstanceState::Unspecified && self.error.is_none())
    }

    pub fn is_deleting(&self) -> bool {
        self.state == InstanceState::InstanceDeleting
    }

    pub fn is_booting(&self) -> bool {
        self.state == InstanceState::InstanceCreating && self.error.is_none()
    }
}

impl From<pb::Instance> for Instance {
    fn from(instance: pb::Instance) -> Self {
        let status = instance.status.unwrap_or_default();
        Self {
            id: instance.id,
            state: status.instance_state(),
            // Servers in Go often send an empty message for "no error".
            error: status
                .error_info
                .filter(|error| !(error.error_code.is_empty() && error.error_message.is_empty())),
        }
    }
}
