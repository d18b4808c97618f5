//! An instance, as the autoscaler reads it.

use std::fmt;

use scalewright_proto::externalgrpc::{self as pb, instance_status};

/// One entry of a group's list of instances.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instance {
    /// The provider ID, or a placeholder's ID.
    pub id: String,
    /// What the autoscaler makes of its status.
    pub state: InstanceState,
    /// The error code of a failed instance, and otherwise empty.
    pub error_code: String,
    /// The error class of a failed instance, and otherwise 0.
    pub error_class: i32,
    /// The error message of a failed instance, and otherwise empty.
    pub error_message: String,
}

/// The states that Cluster Autoscaler tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InstanceState {
    /// On its way.
    Creating,
    /// Creating, with an error.
    Failed,
    /// Up.
    Running,
    /// On its way out.
    Deleting,
}

impl Instance {
    /// Whether it stands for a launch that has no machine.
    pub fn is_placeholder(&self) -> bool {
        crate::autoscaler::parse_placeholder(&self.id).is_some()
    }

    pub(super) fn decode(instance: pb::Instance) -> Self {
        let status = instance.status.unwrap_or_default();
        let state = match status.instance_state() {
            instance_status::InstanceState::InstanceRunning => InstanceState::Running,
            instance_status::InstanceState::InstanceDeleting => InstanceState::Deleting,
            _ if status.error_info.is_some() => InstanceState::Failed,
            _ => InstanceState::Creating,
        };
        let error = status.error_info.unwrap_or_default();
        Self {
            id: instance.id,
            state,
            error_code: error.error_code,
            error_class: error.instance_error_class,
            error_message: error.error_message,
        }
    }
}

/// Leaves out a placeholder's random ID, so that printed output is the same on every run.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = if self.is_placeholder() {
            "placeholder"
        } else {
            &self.id
        };
        match self.state {
            InstanceState::Creating => write!(f, "{id} creating"),
            InstanceState::Running => write!(f, "{id} running"),
            InstanceState::Deleting => write!(f, "{id} deleting"),
            InstanceState::Failed => write!(
                f,
                "{id} failed with {}: {}",
                self.error_code, self.error_message
            ),
        }
    }
}
